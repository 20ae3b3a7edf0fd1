/* Cases for a store that answers later, driven as an event loop would. */
#include "store/conformance/cases.h"

#include "base/clock.h"

#include <poll.h>

/* Small, so that `collect` often has more than it may hand back. */
enum { COLLECT_MAX = 7 };

static bool has_submit(const idem_store_methods *methods)
{
    return methods->submit != NULL;
}

static void wait_until_due(idem_trial *trial, int descriptor, int64_t deadline_ms)
{
    if (trial->methods->descriptor(trial->connection) != descriptor || descriptor < 0) {
        idem_trial_fail(trial, "`descriptor` %s", descriptor < 0 ? "is -1" : "changed");
        return;
    }
    const int patience_ms = trial->methods->patience_ms(trial->connection);
    const int64_t left_ms = deadline_ms - idem_now_ms();
    const bool patient = patience_ms < 0 || patience_ms > left_ms;
    struct pollfd watch = { .fd = descriptor, .events = POLLIN };
    if (left_ms < 0 || (poll(&watch, 1, patient ? (int)left_ms : patience_ms) == 0 && patient))
        idem_trial_fail(trial, "a submitted operation did not come back within its timeout");
}

static void tick_off(idem_trial *trial, const idem_op *answered, idem_op *const *ops, size_t count)
{
    size_t i = 0;
    while (i < count && ops[i] != answered)
        i++;
    idem_trial_step *const step = i < count ? (idem_trial_step *)ops[i] : NULL;
    if (!step || step->collected)
        idem_trial_fail(trial, "`collect` handed back an operation %s",
                        step ? "twice" : "that was not in flight");
    else
        step->collected = true;
}

static void collect_all(idem_trial *trial, int descriptor, idem_op *const *ops, size_t count)
{
    const int64_t deadline_ms = idem_now_ms() + 2 * IDEM_TRIAL_TIMEOUT_MS;
    size_t got = 0;
    for (size_t total = 0; (total < count || got == COLLECT_MAX) && !trial->failed; total += got) {
        if (got < COLLECT_MAX)
            wait_until_due(trial, descriptor, deadline_ms);
        idem_op *answered[COLLECT_MAX];
        got = trial->failed ? 0 : trial->methods->collect(trial->connection, answered, COLLECT_MAX);
        if (got > COLLECT_MAX)
            idem_trial_fail(trial, "`collect` returned more than its capacity");
        for (size_t i = 0; i < got && !trial->failed; i++)
            tick_off(trial, answered[i], ops, count);
    }
}

static void submit_together(idem_trial *trial, idem_op *const *ops, size_t count)
{
    const int descriptor = trial->methods->descriptor(trial->connection);
    trial->methods->submit(trial->connection, ops, count, IDEM_TRIAL_TIMEOUT_MS);
    collect_all(trial, descriptor, ops, count);
}

/* Submit one at a time, but execute every fifth while the others are in flight. */
static void submit_around_execute(idem_trial *trial, idem_op *const *ops, size_t count)
{
    idem_op **const submitted = idem_arena_alloc(&trial->memory, count * sizeof *submitted);
    if (!submitted) {
        idem_trial_fail(trial, "out of memory");
        return;
    }
    const int descriptor = trial->methods->descriptor(trial->connection);
    size_t in_flight = 0;
    for (size_t i = 0; i < count; i++) {
        if (i % 5 == 4) {
            idem_trial_execute(trial, &ops[i], 1);
        } else {
            submitted[in_flight++] = ops[i];
            trial->methods->submit(trial->connection, &ops[i], 1, IDEM_TRIAL_TIMEOUT_MS);
        }
    }
    collect_all(trial, descriptor, submitted, in_flight);
}

#define SUBMITTED(name, body) \
    static void name(idem_trial *trial) \
    { \
        trial->carry = submit_together; \
        body(trial); \
    }
SUBMITTED(every_pair, idem_case_every_pair)
SUBMITTED(order, idem_case_order)
SUBMITTED(large_array, idem_case_large_array)
SUBMITTED(outcomes, idem_case_outcomes)

static void execute_in_between(idem_trial *trial)
{
    enum { KEYS = 20 };
    trial->carry = submit_around_execute;
    for (size_t i = 0; i < KEYS; i++)
        idem_trial_key_in(trial, IDEM_TRIAL_LIVE);
    idem_trial_send(trial);
    for (size_t i = 0; i < KEYS; i++)
        idem_trial_queue(trial, &trial->keys[i], IDEM_OP_COMPLETE);
    idem_trial_audit(trial);
}

const idem_case idem_later_cases[] = {
    { "submit/every_operation_in_one_call", every_pair, has_submit },
    { "submit/one_id_keeps_its_order", order, has_submit },
    { "submit/thousands_in_one_call", large_array, has_submit },
    { "submit/empty_and_binary_outcomes", outcomes, has_submit },
    { "submit/execute_leaves_them_for_collect", execute_in_between, has_submit },
    { 0 },
};
