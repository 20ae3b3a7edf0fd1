/* Cases for the details of unfinished records, which only a store with `list_recoverable` gets. */
#include "store/conformance/harness.h"

#include "store/details.h"

enum { LONG_MS = 60 * IDEM_TEST_MINUTE_MS, SMALL = IDEM_DETAILS_HEAD_SIZE + 24 };

static const idem_details_head recoverable = { .recoverable = true,
                                               .max_crashes = 3,
                                               .ttl_ms = LONG_MS };

static const idem_details_head *const heads[] = {
    &recoverable,
    &(const idem_details_head){ .recoverable = true, .max_crashes = 1, .ttl_ms = LONG_MS },
    &(const idem_details_head){ .recoverable = true, .max_crashes = 3, .ttl_ms = 1 },
    &(const idem_details_head){ .max_crashes = 1, .ttl_ms = 1 }, /* labels alone never park */
    NULL,
};
enum { HEADS = sizeof heads / sizeof *heads, KINDS = HEADS * IDEM_TEST_STATES };

static idem_bytes make_details(idem_test *test, const idem_details_head *head, size_t size)
{
    unsigned char *const details = head ? idem_test_alloc(test, size) : NULL;
    if (!details)
        return (idem_bytes){ 0 };
    for (size_t i = IDEM_DETAILS_HEAD_SIZE; i < size; i++)
        details[i] = (unsigned char)idem_test_random(test);
    idem_details_head_write(details, head);
    return (idem_bytes){ details, size };
}

static idem_test_key *key_with(idem_test *test, idem_test_state state, idem_bytes details)
{
    const size_t first = test->step_count;
    idem_test_key *const key = idem_test_key_in(test, state);
    /* Only the last step, as one that took over at once would race with a brief TTL. */
    if (test->step_count > first && test->ops[test->step_count - 1]->kind != IDEM_OP_COMPLETE)
        test->ops[test->step_count - 1]->outcome = details;
    return key;
}

static idem_test_key *keys_of_every_kind(idem_test *test)
{
    idem_test_key *const keys = &test->keys[test->key_count];
    for (unsigned i = 0; i < KINDS; i++)
        key_with(test, (idem_test_state)(i / HEADS), make_details(test, heads[i % HEADS], SMALL));
    return keys;
}

typedef struct variant {
    idem_op_kind kind;
    bool own, take_over, force, resumes, other_attempt, bare;
} variant;

static void every_operation(idem_test *test)
{
    static const variant variants[] = {
        { IDEM_OP_CLAIM, .own = true },
        { IDEM_OP_CLAIM, .own = false },
        { IDEM_OP_CLAIM, .take_over = true },
        { IDEM_OP_CLAIM, .take_over = true, .bare = true },
        { IDEM_OP_CLAIM, .take_over = true, .force = true, .bare = true },
        { IDEM_OP_CLAIM, .take_over = true, .resumes = true, .bare = true },
        { IDEM_OP_CLAIM, .take_over = true, .resumes = true, .other_attempt = true },
        { IDEM_OP_CLAIM, .take_over = true, .resumes = true, .force = true, .bare = true },
        { IDEM_OP_RENEW, .own = true, .bare = true },
        { IDEM_OP_RELEASE, .own = true, .bare = true },
        { IDEM_OP_ABANDON, .own = true, .bare = true },
        { IDEM_OP_ABANDON, .own = true },
        { IDEM_OP_COMPLETE, .own = true, .bare = true },
    };
    enum { VARIANTS = sizeof variants / sizeof *variants };
    for (unsigned i = 0; i < VARIANTS; i++)
        keys_of_every_kind(test);
    idem_test_let_time_pass(test);

    const idem_bytes others = make_details(test, &recoverable, SMALL + 1);
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned i = 0; i < VARIANTS * KINDS; i++) {
            const variant *const what = &variants[i / KINDS];
            idem_op *const op = idem_test_queue_rival(test, &test->keys[i], what->kind);
            op->owner ^= what->own;
            op->take_over = what->take_over;
            op->force = what->force;
            op->resumes = what->resumes;
            op->attempt += what->other_attempt;
            op->outcome = what->bare ? (idem_bytes){ 0 } : others;
        }
        idem_test_check_all(test);
    }
}

static void sizes(idem_test *test)
{
    const size_t lengths[] = { IDEM_DETAILS_HEAD_SIZE, 300, 70000, 1 << 20 };
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        idem_test_key *const key =
            key_with(test, IDEM_TEST_LIVE, make_details(test, &recoverable, lengths[i]));
        idem_test_queue(test, key, IDEM_OP_RENEW);
        idem_test_queue(test, key, IDEM_OP_ABANDON);
        idem_test_queue_rival(test, key, IDEM_OP_CLAIM)->take_over = true;
    }
    idem_test_check_all(test);
}

static void crashes_park(idem_test *test)
{
    idem_test_key *const key =
        key_with(test, IDEM_TEST_LAPSED, make_details(test, &recoverable, SMALL));
    for (unsigned crash = 1; crash <= recoverable.max_crashes; crash++) {
        idem_test_let_time_pass(test);
        idem_op *const claim = idem_test_queue(test, key, IDEM_OP_CLAIM);
        claim->owner += crash;
        claim->take_over = claim->resumes = true;
        claim->lease_ms = IDEM_TEST_BRIEF_MS;
    }
    idem_test_check_all(test);
}

static void listed(idem_test *test)
{
    keys_of_every_kind(test);
    idem_test_let_time_pass(test);
    if (test->methods->list)
        idem_test_check_list(test, false);

    /* Enough to take several steps. */
    const idem_bytes details = make_details(test, &recoverable, SMALL);
    while (test->key_count < IDEM_TEST_CAPACITY * 2 / 3)
        key_with(test, IDEM_TEST_ABANDONED, details);
    idem_test_send(test);
    idem_test_check_list(test, true);

    for (size_t i = 0; i < test->key_count; i += 2)
        idem_test_queue(test, &test->keys[i], i % 4 ? IDEM_OP_COMPLETE : IDEM_OP_RELEASE);
    idem_test_send(test);
    idem_test_check_list(test, true);
}

/* The claim's details, or those that it took over, outlive an ABANDON that has none. */
static void through_transactions(idem_test *test)
{
    const idem_bytes details = make_details(test, &recoverable, SMALL);
    idem_test_key *const keys[] = { idem_test_key_in(test, IDEM_TEST_NONE),
                                    key_with(test, IDEM_TEST_LAPSED, details) };
    idem_test_let_time_pass(test);
    for (size_t i = 0; i < 2 && test->methods->begin && !test->failed; i++) {
        idem_test_step step;
        keys[i]->owner++;
        idem_op *op = idem_test_prepare(test, &step, keys[i], IDEM_OP_CLAIM);
        op->take_over = true;
        op->outcome = i == 0 ? details : (idem_bytes){ 0 };
        idem_op request = *op;
        test->methods->begin(test->holder, op, IDEM_TEST_TIMEOUT_MS);
        idem_test_check(test, keys[i], &request, op);
        if (op->verdict != IDEM_VERDICT_GRANTED)
            return;
        request = *idem_test_prepare(test, &step, keys[i], IDEM_OP_ABANDON);
        test->methods->end(test->holder, op, false, IDEM_TEST_TIMEOUT_MS);
        idem_test_check(test, keys[i], &request, op);
    }
    idem_test_check_all(test);
    idem_test_check_list(test, true);
}

const idem_case idem_details_cases[] = {
    { "details/every_operation_in_every_state", .run = every_operation },
    { "details/small_and_large", .run = sizes },
    { "details/crashes_park_a_record", .run = crashes_park },
    { "details/recoverable_records_are_listed", .run = listed },
    { "details/through_transactions", .run = through_transactions },
    { 0 },
};
