/* Cases for a store that answers later, driven as an event loop would. */
#include "store/conformance/harness.h"

#include "base/clock.h"

#include <poll.h>

/* Small, so that `collect` often has more than it may hand back. */
enum { COLLECT_MAX = 7 };

static void wait_until_due(idem_test *test, int descriptor, int64_t deadline_ms)
{
    if (test->methods->descriptor(test->connection) != descriptor || descriptor < 0) {
        idem_test_fail(test, "`descriptor` %s", descriptor < 0 ? "is -1" : "changed");
        return;
    }
    const int timeout_ms = test->methods->patience_ms(test->connection);
    const int64_t left_ms = deadline_ms - idem_now_ms();
    const bool too_long = timeout_ms < 0 || timeout_ms > left_ms;
    struct pollfd watch = { .fd = descriptor, .events = POLLIN };
    if (left_ms < 0 || (poll(&watch, 1, too_long ? (int)left_ms : timeout_ms) == 0 && too_long))
        idem_test_fail(test, "a submitted operation did not come back within its timeout");
}

static void mark_collected(idem_test *test, const idem_op *answered, idem_op *const *ops,
                           size_t count)
{
    size_t i = 0;
    while (i < count && ops[i] != answered)
        i++;
    idem_test_step *const step = i < count ? (idem_test_step *)ops[i] : NULL;
    if (!step || step->collected)
        idem_test_fail(test, "`collect` handed back an operation %s",
                       step ? "twice" : "that was not in flight");
    else
        step->collected = true;
}

static void collect_all(idem_test *test, int descriptor, idem_op *const *ops, size_t count)
{
    const int64_t deadline_ms = idem_now_ms() + 2 * IDEM_TEST_TIMEOUT_MS;
    size_t got = 0;
    for (size_t total = 0; (total < count || got == COLLECT_MAX) && !test->failed; total += got) {
        if (got < COLLECT_MAX)
            wait_until_due(test, descriptor, deadline_ms);
        idem_op *answered[COLLECT_MAX];
        got = test->failed ? 0 : test->methods->collect(test->connection, answered, COLLECT_MAX);
        if (got > COLLECT_MAX)
            idem_test_fail(test, "`collect` returned more than its capacity");
        for (size_t i = 0; i < got && !test->failed; i++)
            mark_collected(test, answered[i], ops, count);
    }
}

static void submit_together(idem_test *test, idem_op *const *ops, size_t count)
{
    const int descriptor = test->methods->descriptor(test->connection);
    test->methods->submit(test->connection, ops, count, IDEM_TEST_TIMEOUT_MS);
    collect_all(test, descriptor, ops, count);
}

/* Submit one at a time, but execute every fifth while the others are in flight. */
static void submit_around_execute(idem_test *test, idem_op *const *ops, size_t count)
{
    idem_op **const submitted = idem_test_alloc(test, count * sizeof *submitted);
    if (!submitted)
        return;
    const int descriptor = test->methods->descriptor(test->connection);
    size_t in_flight = 0;
    for (size_t i = 0; i < count; i++) {
        if (i % 5 == 4) {
            idem_test_execute(test, &ops[i], 1);
        } else {
            submitted[in_flight++] = ops[i];
            test->methods->submit(test->connection, &ops[i], 1, IDEM_TEST_TIMEOUT_MS);
        }
    }
    collect_all(test, descriptor, submitted, in_flight);
}

static void execute_in_between(idem_test *test)
{
    enum { KEYS = 20 };
    for (size_t i = 0; i < KEYS; i++)
        idem_test_key_in(test, IDEM_TEST_LIVE);
    idem_test_send(test);
    for (size_t i = 0; i < KEYS; i++)
        idem_test_queue(test, &test->keys[i], IDEM_OP_COMPLETE);
    idem_test_check_all(test);
}

const idem_case idem_async_cases[] = {
    { "submit/every_operation_in_one_call", idem_case_every_pair, .send = submit_together },
    { "submit/one_id_keeps_its_order", idem_case_order, .send = submit_together },
    { "submit/thousands_in_one_call", idem_case_large_array, .send = submit_together },
    { "submit/empty_and_binary_outcomes", idem_case_outcomes, .send = submit_together },
    { "submit/execute_leaves_them_for_collect", execute_in_between, .send = submit_around_execute },
    { 0 },
};
