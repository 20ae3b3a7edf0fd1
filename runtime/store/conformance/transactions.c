/* Cases for a store with transactions. A nested level's record stands in for a handler's writes. */
#include "store/conformance/harness.h"

#include <pthread.h>

static void expect(idem_test *test, const idem_op *op, const char *situation, idem_verdict wanted)
{
    if (op->verdict != wanted)
        idem_test_wrong_verdict(test, op, situation, wanted);
}

/* Open a level on a key that is free. The model learns of it only when it commits. */
static void begin(idem_test *test, idem_test_key *key)
{
    if (test->failed)
        return;
    idem_test_step step;
    idem_op *const claim = idem_test_prepare(test, &step, key, IDEM_OP_CLAIM);
    test->methods->begin(test->holder, claim, IDEM_TEST_TIMEOUT_MS);
    expect(test, claim, "a free key, through `begin`,", IDEM_VERDICT_GRANTED);
}

static void end(idem_test *test, idem_test_key *key, idem_op_kind kind, bool keep_writes)
{
    if (test->failed)
        return;
    idem_test_step step;
    idem_op *const op = idem_test_prepare(test, &step, key, kind);
    test->methods->end(test->holder, op, keep_writes, IDEM_TEST_TIMEOUT_MS);
    expect(test, op, "an open level, through `end`,", IDEM_VERDICT_GRANTED);
}

/* Tell the model that the key's level has committed. */
static void committed(idem_test *test, idem_test_key *key, idem_op_kind kind)
{
    idem_test_step step;
    idem_op *const op = idem_test_prepare(test, &step, key, kind);
    op->verdict = IDEM_VERDICT_GRANTED;
    idem_test_check(test, key, op, op);
}

static void nest(idem_test *test, idem_op_kind inner_end, idem_op_kind outer_end, bool keep_writes)
{
    idem_test_key *const outer = idem_test_key_in(test, IDEM_TEST_NONE);
    idem_test_key *const inner = idem_test_key_in(test, IDEM_TEST_NONE);
    begin(test, outer);
    begin(test, inner);
    end(test, inner, inner_end, inner_end == IDEM_OP_COMPLETE);
    end(test, outer, outer_end, keep_writes);
    if (outer_end != IDEM_OP_RELEASE)
        committed(test, outer, outer_end);
    if (inner_end != IDEM_OP_RELEASE && outer_end == IDEM_OP_COMPLETE && keep_writes)
        committed(test, inner, inner_end);
    idem_test_check_all(test);
}

static void commit_and_undo(idem_test *test)
{
    nest(test, IDEM_OP_COMPLETE, IDEM_OP_COMPLETE, true);
    nest(test, IDEM_OP_RELEASE, IDEM_OP_COMPLETE, true);
    nest(test, IDEM_OP_COMPLETE, IDEM_OP_COMPLETE, false);
    nest(test, IDEM_OP_COMPLETE, IDEM_OP_RELEASE, false);
}

static void abandon_without_writes(idem_test *test)
{
    nest(test, IDEM_OP_COMPLETE, IDEM_OP_ABANDON, false);
    nest(test, IDEM_OP_ABANDON, IDEM_OP_COMPLETE, true);
    nest(test, IDEM_OP_ABANDON, IDEM_OP_RELEASE, false);
}

static void *run_savepoint(void *context)
{
    idem_test *const test = context;
    begin(test, &test->keys[1]);
    end(test, &test->keys[1], IDEM_OP_COMPLETE, true);
    return NULL;
}

static void savepoint_on_another_thread(idem_test *test)
{
    idem_test_key *const outer = idem_test_key_in(test, IDEM_TEST_NONE);
    idem_test_key *const inner = idem_test_key_in(test, IDEM_TEST_NONE);
    begin(test, outer);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_savepoint, test) == 0)
        pthread_join(thread, NULL);
    else
        idem_test_fail(test, "a thread cannot be started");
    end(test, outer, IDEM_OP_COMPLETE, true);
    committed(test, outer, IDEM_OP_COMPLETE);
    committed(test, inner, IDEM_OP_COMPLETE);
    idem_test_check_all(test);
}

static void begin_in_every_state(idem_test *test)
{
    for (idem_test_state state = 0; state < IDEM_TEST_STATES; state++)
        idem_test_key_in(test, state);
    idem_test_let_time_pass(test);

    for (size_t i = 0; i < 2 * IDEM_TEST_STATES && !test->failed; i++) {
        idem_test_key rival = test->keys[i / 2];
        rival.owner ^= 1;
        idem_test_step step;
        idem_op *const claim = idem_test_prepare(test, &step, &rival, IDEM_OP_CLAIM);
        claim->take_over = i % 2;
        test->methods->begin(test->holder, claim, IDEM_TEST_TIMEOUT_MS);

        /* A claim in a transaction needs no lease, so only its attempt is of interest. */
        if (claim->verdict == IDEM_VERDICT_GRANTED) {
            const uint32_t attempt = claim->record.attempt;
            idem_op_decide(claim, NULL, 0, &(idem_record){ 0 });
            claim->record.attempt = attempt;
        }
        idem_test_check(test, &rival, claim, claim);
        if (claim->verdict == IDEM_VERDICT_GRANTED)
            end(test, &rival, IDEM_OP_RELEASE, false);
    }

    /* This commits only if each refusal closed what it had opened. */
    nest(test, IDEM_OP_COMPLETE, IDEM_OP_COMPLETE, true);
}

static void duplicate_is_turned_away(idem_test *test, idem_test_key *key, bool in_transaction)
{
    if (test->failed)
        return;
    /* Where there is one writer, the duplicate may have to wait out its time. */
    const bool single_writer = test->methods->single_writer;
    const uint64_t timeout_ms = single_writer ? 50 : IDEM_TEST_TIMEOUT_MS;
    idem_test_step step;
    idem_op *const claim = idem_test_prepare(test, &step, key, IDEM_OP_CLAIM);
    claim->owner ^= 1;
    if (in_transaction)
        test->methods->begin(test->connection, claim, timeout_ms);
    else
        test->methods->execute(test->connection, &claim, 1, timeout_ms);
    if (claim->verdict != IDEM_VERDICT_PENDING &&
        !(single_writer && claim->verdict == IDEM_VERDICT_NOT_APPLIED))
        expect(test, claim, "a key that another's transaction holds", IDEM_VERDICT_LOCKED);
}

static void open_transaction_holds_key(idem_test *test)
{
    idem_test_key *const key = idem_test_key_in(test, IDEM_TEST_NONE);
    begin(test, key);
    duplicate_is_turned_away(test, key, true);
    duplicate_is_turned_away(test, key, false);
    if (!test->methods->single_writer) {
        idem_test_key_in(test, IDEM_TEST_LIVE);
        idem_test_send(test);
    }
    end(test, key, IDEM_OP_COMPLETE, true);
    committed(test, key, IDEM_OP_COMPLETE);
    idem_test_check_all(test);
}

const idem_case idem_transaction_cases[] = {
    { "transactions/levels_commit_and_undo", .run = commit_and_undo },
    { "transactions/abandon_commits_no_writes", .run = abandon_without_writes },
    { "transactions/savepoint_on_another_thread", .run = savepoint_on_another_thread },
    { "transactions/begin_in_every_state", .run = begin_in_every_state },
    { "transactions/open_one_holds_its_key", .run = open_transaction_holds_key },
    { 0 },
};
