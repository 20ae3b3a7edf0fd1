/* Cases for a store with transactions. A nested level's record stands in for a handler's writes. */
#include "store/conformance/cases.h"

#include <pthread.h>

static bool has_begin(const idem_store_methods *methods)
{
    return methods->begin != NULL;
}

static void expect(idem_trial *trial, const idem_op *op, const char *situation, idem_verdict wanted)
{
    if (op->verdict != wanted)
        idem_trial_wrong_verdict(trial, op, situation, wanted);
}

/* Open a level on a key that is free. The model learns of it only when it commits. */
static void begin(idem_trial *trial, idem_connection *connection, idem_trial_key *key)
{
    if (trial->failed)
        return;
    idem_trial_step step;
    idem_op *const claim = idem_trial_prepare(trial, &step, key, IDEM_OP_CLAIM);
    trial->methods->begin(connection, claim, IDEM_TRIAL_TIMEOUT_MS);
    expect(trial, claim, "a free key, through `begin`,", IDEM_VERDICT_GRANTED);
}

static void end(idem_trial *trial, idem_connection *connection, idem_trial_key *key,
                idem_op_kind kind, bool keep_writes)
{
    if (trial->failed)
        return;
    idem_trial_step step;
    idem_op *const op = idem_trial_prepare(trial, &step, key, kind);
    trial->methods->end(connection, op, keep_writes, IDEM_TRIAL_TIMEOUT_MS);
    expect(trial, op, "an open level, through `end`,", IDEM_VERDICT_GRANTED);
}

/* Tell the model that the key's level has committed. */
static void committed(idem_trial *trial, idem_trial_key *key, idem_op_kind kind)
{
    idem_trial_step step;
    idem_op *const op = idem_trial_prepare(trial, &step, key, kind);
    op->verdict = IDEM_VERDICT_GRANTED;
    idem_trial_judge(trial, key, op, op);
}

static void nest(idem_trial *trial, idem_connection *connection, idem_op_kind inner_end,
                 idem_op_kind outer_end, bool keep_writes)
{
    idem_trial_key *const outer = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    idem_trial_key *const inner = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    begin(trial, connection, outer);
    begin(trial, connection, inner);
    end(trial, connection, inner, inner_end, inner_end == IDEM_OP_COMPLETE);
    end(trial, connection, outer, outer_end, keep_writes);
    if (outer_end != IDEM_OP_RELEASE)
        committed(trial, outer, outer_end);
    if (inner_end != IDEM_OP_RELEASE && outer_end == IDEM_OP_COMPLETE && keep_writes)
        committed(trial, inner, inner_end);
    idem_trial_audit(trial);
}

static void commit_and_undo(idem_trial *trial)
{
    idem_connection *const connection = idem_trial_connect(trial);
    nest(trial, connection, IDEM_OP_COMPLETE, IDEM_OP_COMPLETE, true);
    nest(trial, connection, IDEM_OP_RELEASE, IDEM_OP_COMPLETE, true);
    nest(trial, connection, IDEM_OP_COMPLETE, IDEM_OP_COMPLETE, false);
    nest(trial, connection, IDEM_OP_COMPLETE, IDEM_OP_RELEASE, false);
    idem_trial_disconnect(trial, connection);
}

static void abandon_without_writes(idem_trial *trial)
{
    idem_connection *const connection = idem_trial_connect(trial);
    nest(trial, connection, IDEM_OP_COMPLETE, IDEM_OP_ABANDON, false);
    nest(trial, connection, IDEM_OP_ABANDON, IDEM_OP_COMPLETE, true);
    nest(trial, connection, IDEM_OP_ABANDON, IDEM_OP_RELEASE, false);
    idem_trial_disconnect(trial, connection);
}

static void *run_savepoint(void *context)
{
    idem_trial *const trial = context;
    begin(trial, trial->connection, &trial->keys[1]);
    end(trial, trial->connection, &trial->keys[1], IDEM_OP_COMPLETE, true);
    return NULL;
}

static void savepoint_on_another_thread(idem_trial *trial)
{
    idem_trial_key *const outer = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    idem_trial_key *const inner = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    begin(trial, trial->connection, outer);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_savepoint, trial) == 0)
        pthread_join(thread, NULL);
    else
        idem_trial_fail(trial, "a thread cannot be started");
    end(trial, trial->connection, outer, IDEM_OP_COMPLETE, true);
    committed(trial, outer, IDEM_OP_COMPLETE);
    committed(trial, inner, IDEM_OP_COMPLETE);
    idem_trial_audit(trial);
}

static void begin_in_every_state(idem_trial *trial)
{
    for (idem_trial_state state = 0; state < IDEM_TRIAL_STATES; state++)
        idem_trial_key_in(trial, state);
    idem_trial_let_time_pass(trial);

    idem_connection *const connection = idem_trial_connect(trial);
    for (size_t i = 0; i < 2 * IDEM_TRIAL_STATES && !trial->failed; i++) {
        idem_trial_key rival = trial->keys[i / 2];
        rival.owner ^= 1;
        idem_trial_step step;
        idem_op *const claim = idem_trial_prepare(trial, &step, &rival, IDEM_OP_CLAIM);
        claim->take_over = i % 2;
        trial->methods->begin(connection, claim, IDEM_TRIAL_TIMEOUT_MS);

        /* A claim in a transaction needs no lease, so only its attempt is of interest. */
        const uint32_t attempt = claim->record.attempt;
        if (claim->verdict == IDEM_VERDICT_GRANTED) {
            claim->now_ms = 0;
            claim->record = (idem_record){
                .format = IDEM_RECORD_FORMAT,
                .state = IDEM_RECORD_PENDING,
                .attempt = attempt,
                .owner = claim->owner,
                .fingerprint = claim->fingerprint,
                .lease_until_ms = (int64_t)claim->lease_ms,
                .name = claim->name,
            };
        }
        idem_trial_judge(trial, &rival, claim, claim);
        if (claim->verdict == IDEM_VERDICT_GRANTED)
            end(trial, connection, &rival, IDEM_OP_RELEASE, false);
    }

    /* This commits only if each refusal closed what it had opened. */
    nest(trial, connection, IDEM_OP_COMPLETE, IDEM_OP_COMPLETE, true);
    idem_trial_disconnect(trial, connection);
}

static void duplicate_is_turned_away(idem_trial *trial, idem_trial_key *key, bool in_transaction)
{
    if (trial->failed)
        return;
    /* Where there is one writer, the duplicate may have to wait out its time. */
    const bool single_writer = trial->methods->single_writer;
    const uint64_t timeout_ms = single_writer ? 50 : IDEM_TRIAL_TIMEOUT_MS;
    idem_trial_step step;
    idem_op *const claim = idem_trial_prepare(trial, &step, key, IDEM_OP_CLAIM);
    claim->owner ^= 1;
    if (in_transaction)
        trial->methods->begin(trial->connection, claim, timeout_ms);
    else
        trial->methods->execute(trial->connection, &claim, 1, timeout_ms);
    if (claim->verdict != IDEM_VERDICT_PENDING &&
        !(single_writer && claim->verdict == IDEM_VERDICT_NOT_APPLIED))
        expect(trial, claim, "a key that another's transaction holds", IDEM_VERDICT_LOCKED);
}

static void open_transaction_holds_key(idem_trial *trial)
{
    idem_connection *const connection = idem_trial_connect(trial);
    idem_trial_key *const key = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    begin(trial, connection, key);
    duplicate_is_turned_away(trial, key, true);
    duplicate_is_turned_away(trial, key, false);
    if (!trial->methods->single_writer) {
        idem_trial_key_in(trial, IDEM_TRIAL_LIVE);
        idem_trial_send(trial);
    }
    end(trial, connection, key, IDEM_OP_COMPLETE, true);
    committed(trial, key, IDEM_OP_COMPLETE);
    idem_trial_audit(trial);
    idem_trial_disconnect(trial, connection);
}

const idem_case idem_transaction_cases[] = {
    { "transactions/levels_commit_and_undo", commit_and_undo, has_begin },
    { "transactions/abandon_commits_no_writes", abandon_without_writes, has_begin },
    { "transactions/savepoint_on_another_thread", savepoint_on_another_thread, has_begin },
    { "transactions/begin_in_every_state", begin_in_every_state, has_begin },
    { "transactions/open_one_holds_its_key", open_transaction_holds_key, has_begin },
    { 0 },
};
