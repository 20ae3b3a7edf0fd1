#include "world.h"

#include "../witness.h"
#include "base/arena.h"
#include "base/common.h"
#include "store/listing.h"
#include "support/process.h"

enum {
    NAME_SIZE = 32,
    OUTCOME_MAX = 128,
    PACKETS_MAX = 2048,
    CHANGES_MAX = 512,
    START_MS = 1000000
};

typedef struct version {
    idem_record record;
    char name[NAME_SIZE];
    unsigned char outcome[OUTCOME_MAX];
} version;

typedef struct row {
    idem_digest id;
    bool present;
    version committed;
    uint32_t holder; /* the claim in its record, if a caller was told of that */
} row;

/* What an open transaction has done. A level is its claim's change, and those that follow it. */
typedef struct change {
    uint64_t transaction;
    row *row; /* NULL: it is a handler's write */
    trail writer;
    version version;
    bool open; /* its level has not ended */
} change;

/* A copy of an operation, which its sender no longer waits for. */
typedef struct packet {
    idem_op op;
    char name[NAME_SIZE];
    unsigned char outcome[OUTCOME_MAX];
    int64_t due_ms;
    uint64_t transaction; /* the one that it ends, or 0 */
    bool keep_writes;
} packet;

/* Besides records and their fences, each delivery of a message may have a crash mark. */
enum { ROWS_MAX = 2 * WORLD_KEYS_MAX + 1024 };

simulated_world world;

static uint32_t rates[FAULT_KINDS];
static row rows[ROWS_MAX];
static size_t row_count;
static packet packets[PACKETS_MAX];
static size_t packet_count;
static change changes[CHANGES_MAX]; /* oldest first */
static size_t change_count;
static uint64_t transactions_begun;
static int64_t outage_until_ms;

void world_start(uint64_t seed)
{
    world.dice = (dice){ seed };
    world.now_ms = START_MS;
    world.log->last = 0;
    witness_start(world.log);
    row_count = packet_count = change_count = transactions_begun = 0;
    outage_until_ms = 0;
    for (fault kind = 0; kind < FAULT_KINDS; kind++) {
        /* A disconnection has few chances, since it needs an open transaction. */
        const uint32_t most = kind >= FAULT_OUTAGE ? 30 : kind == FAULT_DISCONNECT ? 600 : 150;
        rates[kind] = dice_chance(&world.dice, 600) ? dice_between(&world.dice, 1, most) : 0;
    }
}

bool world_strikes(fault kind)
{
    const bool strikes = rates[kind] > 0 && dice_chance(&world.dice, rates[kind]);
    world.faults[kind] += strikes;
    return strikes;
}

int64_t world_delay_ms(void)
{
    static const uint32_t scales_ms[] = { 2, 10, 40, 2 * WORLD_LEASE_MS, 3 * WORLD_TTL_MS };
    return dice_below(&world.dice, scales_ms[dice_below(&world.dice, 5)]);
}

static row *row_of(const idem_op *op)
{
    for (row *found = rows; found < rows + row_count; found++)
        if (idem_digest_equal(&found->id, &op->id))
            return found;
    REQUIRE(row_count < ROWS_MAX);
    rows[row_count] = (row){ .id = op->id };
    return &rows[row_count++];
}

static void copy_outcome(unsigned char space[OUTCOME_MAX], idem_bytes *outcome)
{
    REQUIRE(outcome->size <= OUTCOME_MAX);
    if (outcome->size > 0)
        memmove(space, outcome->data, outcome->size);
    outcome->data = space;
}

static idem_change decide(idem_op *op, const idem_record *found, idem_record *next)
{
    if (!world.ignores_tokens || !found || op->kind == IDEM_OP_CLAIM || op->kind == IDEM_OP_PEEK)
        return idem_op_decide(op, found, world.now_ms, next);
    idem_op impostor = *op;
    impostor.owner = found->owner;
    const idem_change change = idem_op_decide(&impostor, found, world.now_ms, next);
    op->verdict = impostor.verdict;
    return change;
}

static void keep(version *kept, const idem_record *record)
{
    kept->record = *record;
    snprintf(kept->name, sizeof kept->name, "%s", record->name);
    kept->record.name = kept->name;
    copy_outcome(kept->outcome, &kept->record.outcome);
}

static void write_row(row *stored, const idem_record *record)
{
    stored->present = true;
    keep(&stored->committed, record);
}

static const idem_record *record_of(const row *stored)
{
    return stored->present ? &stored->committed.record : NULL;
}

/* The row's latest change, whose transaction keeps all others out; or NULL. */
static const change *lock_on(const row *stored)
{
    for (size_t i = change_count; i-- > 0;)
        if (changes[i].row == stored)
            return &changes[i];
    return NULL;
}

static void apply(idem_op *op)
{
    row *const stored = row_of(op);
    if (op->kind != IDEM_OP_PEEK && lock_on(stored)) {
        if (op->kind == IDEM_OP_CLAIM)
            idem_op_answer(op, IDEM_VERDICT_LOCKED, NULL, world.now_ms);
        else
            idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "a transaction holds the row");
        return;
    }
    idem_record next;
    const idem_change decided = decide(op, record_of(stored), &next);
    if (decided == IDEM_CHANGE_NONE)
        return;
    if (op->kind != IDEM_OP_RENEW)
        stored->holder = 0;
    else if (stored->holder)
        history_add(world.log, (event){ .kind = EVENT_RENEWAL, .claim = stored->holder });
    if (decided == IDEM_CHANGE_WRITE)
        write_row(stored, &next);
    else
        stored->present = false;
}

/* NULL if the transaction is over. */
static change *innermost_level(uint64_t transaction)
{
    for (size_t i = change_count; i-- > 0;)
        if (changes[i].transaction == transaction && changes[i].open)
            return &changes[i];
    return NULL;
}

static change *add_change(uint64_t transaction, row *changed)
{
    REQUIRE(change_count < CHANGES_MAX);
    changes[change_count] = (change){ .transaction = transaction, .row = changed };
    return &changes[change_count++];
}

/* Undo a transaction's changes from `first` on. */
static void undo(uint64_t transaction, change *first)
{
    change *kept = first;
    for (const change *each = first; each < changes + change_count; each++) {
        if (each->transaction != transaction) {
            *kept = *each;
            kept->version.record.name = kept->version.name;
            kept->version.record.outcome.data = kept->version.outcome;
            kept++;
        }
    }
    change_count = (size_t)(kept - changes);
}

static void commit(uint64_t transaction)
{
    for (const change *each = changes; each < changes + change_count; each++) {
        if (each->transaction == transaction && each->row) {
            write_row(each->row, &each->version.record);
            each->row->holder = 0;
        } else if (each->transaction == transaction) {
            const trail by = each->writer;
            history_add(world.log, (event){ .kind = EVENT_COMMIT, .call = by.call, .run = by.run });
        }
    }
    undo(transaction, changes);
}

static void end_level(uint64_t transaction, idem_op *op, bool keep_writes)
{
    change *const level = innermost_level(transaction);
    if (!level)
        return;
    REQUIRE(level->row == row_of(op) && level->version.record.owner == op->owner);
    if (op->kind == IDEM_OP_RELEASE) {
        undo(transaction, level);
        op->verdict = IDEM_VERDICT_GRANTED;
        return;
    }
    if (op->kind != IDEM_OP_COMPLETE || !keep_writes)
        undo(transaction, level + 1);
    idem_record next;
    REQUIRE(decide(op, &level->version.record, &next) == IDEM_CHANGE_WRITE);
    keep(&level->version, &next);
    level->open = false;
    if (!innermost_level(transaction))
        commit(transaction);
}

static packet *send_late(const idem_op *op, int64_t delay_ms)
{
    REQUIRE(packet_count < PACKETS_MAX);
    packet *const sent = &packets[packet_count++];
    *sent = (packet){ .op = *op, .due_ms = world.now_ms + delay_ms };
    snprintf(sent->name, sizeof sent->name, "%s", op->name ? op->name : "");
    copy_outcome(sent->outcome, &sent->op.outcome);
    return sent;
}

static void deliver(packet *late)
{
    alignas(max_align_t) unsigned char seed[4 * OUTCOME_MAX];
    idem_arena memory = idem_arena_seeded(seed, sizeof seed);
    idem_error error;
    idem_op op = late->op;
    op.name = late->name;
    op.outcome.data = late->outcome;
    op.memory = &memory;
    op.error = &error;
    if (late->transaction && op.kind == IDEM_OP_RELEASE)
        undo(late->transaction, changes);
    else if (late->transaction)
        end_level(late->transaction, &op, late->keep_writes);
    else
        apply(&op);
    idem_arena_free(&memory);
}

void world_advance(int64_t until_ms)
{
    for (;;) {
        packet *first = NULL;
        for (packet *late = packets; late < packets + packet_count; late++)
            if (late->due_ms <= until_ms && (!first || late->due_ms < first->due_ms))
                first = late;
        if (!first)
            break;
        world.now_ms = first->due_ms;
        deliver(first);
        *first = packets[--packet_count];
    }
    world.now_ms = until_ms;
}

void world_heal(void)
{
    memset(rates, 0, sizeof rates);
    int64_t calm_ms = idem_max(world.now_ms, outage_until_ms);
    for (const packet *late = packets; late < packets + packet_count; late++)
        calm_ms = idem_max(calm_ms, late->due_ms);
    world_advance(calm_ms);
}

static bool refuses(void)
{
    if (outage_until_ms && outage_until_ms <= world.now_ms) {
        outage_until_ms = 0;
        history_add(world.log, (event){ .kind = EVENT_RECOVERY });
    } else if (!outage_until_ms && world_strikes(FAULT_OUTAGE)) {
        outage_until_ms = world.now_ms + world_delay_ms();
        history_add(world.log, (event){ .kind = EVENT_OUTAGE });
    }
    return outage_until_ms || world_strikes(FAULT_REFUSED);
}

/* A store that has no answer leaves no trace of one. */
static void fail(idem_op *op, idem_verdict verdict)
{
    op->record = (idem_record){ 0 };
    idem_op_fail(op, verdict, "a simulated fault");
}

bool world_execute(idem_op *op, const void *via, bool resent)
{
    witness_send(op);
    if (refuses()) {
        fail(op, resent ? IDEM_VERDICT_UNKNOWN : IDEM_VERDICT_NOT_APPLIED);
        return true;
    }
    const bool late = world_strikes(FAULT_LATE);
    if (late || world_strikes(FAULT_REPEATED))
        send_late(op, world_delay_ms());
    if (late || world_strikes(FAULT_LOST)) {
        fail(op, IDEM_VERDICT_UNKNOWN);
        return true;
    }

    apply(op);
    const bool again = world_strikes(FAULT_RESENT);
    if (again || world_strikes(FAULT_ANSWER_LOST) || op->verdict == IDEM_VERDICT_NOT_APPLIED) {
        fail(op, IDEM_VERDICT_UNKNOWN);
    } else if (op->kind == IDEM_OP_CLAIM && op->verdict == IDEM_VERDICT_GRANTED) {
        row_of(op)->holder = witness_grant(op, via, op->record.claimed_at_ms);
    } else if (op->kind == IDEM_OP_PEEK && !op->done_only &&
               op->verdict != IDEM_VERDICT_NO_RECORD) {
        history_add(world.log, (event){ .kind = EVENT_FORGET, .key = witness_key(&op->id) });
    }
    return !again;
}

idem_status world_list(bool recoverable_only, idem_record_visitor *visit, void *context,
                       idem_error *error)
{
    if (refuses())
        return idem_error_set(error, IDEM_ERR_STORE, "a simulated fault");
    for (const row *stored = rows; stored < rows + row_count; stored++)
        if (stored->present &&
            idem_listing_shows(recoverable_only, record_of(stored), world.now_ms))
            REQUIRE(visit(context, &stored->id, record_of(stored), world.now_ms));
    return IDEM_OK;
}

/* The server rolls back when it notices. */
static void disconnect(uint64_t transaction)
{
    if (innermost_level(transaction))
        send_late(&(const idem_op){ .kind = IDEM_OP_RELEASE }, world_delay_ms())->transaction =
            transaction;
}

void world_hang_up(world_session *session)
{
    disconnect(session->transaction);
    session->transaction = 0;
}

/* After any fault, a connection is dropped with its whole transaction. */
static void break_off(world_session *session, idem_op *op, idem_verdict verdict)
{
    world_hang_up(session);
    fail(op, verdict);
}

void world_begin(world_session *session, idem_op *claim, const void *via)
{
    if (session->depth == 0)
        session->transaction = ++transactions_begun;
    if ((session->depth > 0 && !innermost_level(session->transaction)) || refuses()) {
        break_off(session, claim, IDEM_VERDICT_NOT_APPLIED);
        return;
    }
    row *const stored = row_of(claim);
    const change *const lock = lock_on(stored);
    if (lock && lock->transaction != session->transaction) {
        idem_op_answer(claim, IDEM_VERDICT_LOCKED, NULL, world.now_ms);
        return;
    }

    idem_record next;
    decide(claim, lock ? &lock->version.record : record_of(stored), &next);
    if (claim->verdict == IDEM_VERDICT_GRANTED) {
        change *const level = add_change(session->transaction, stored);
        keep(&level->version, &claim->record);
        level->open = true;
    }
    if (world_strikes(FAULT_ANSWER_LOST)) {
        break_off(session, claim, IDEM_VERDICT_UNKNOWN);
    } else if (claim->verdict == IDEM_VERDICT_GRANTED) {
        session->depth++;
        witness_grant(claim, via, claim->record.claimed_at_ms);
        if (world_strikes(FAULT_DISCONNECT))
            disconnect(session->transaction);
    }
}

void world_write(const world_session *session, trail by)
{
    if (innermost_level(session->transaction))
        add_change(session->transaction, NULL)->writer = by;
}

void world_end(world_session *session, idem_op *op, bool keep_writes)
{
    const uint32_t claim = witness_send(op);
    REQUIRE(session->depth-- > 0);
    if (!innermost_level(session->transaction) || refuses() || world_strikes(FAULT_LOST)) {
        break_off(session, op,
                  dice_chance(&world.dice, 300) ? IDEM_VERDICT_NOT_APPLIED : IDEM_VERDICT_UNKNOWN);
    } else if (session->depth == 0 && world_strikes(FAULT_LATE)) {
        packet *const late = send_late(op, world_delay_ms());
        late->transaction = session->transaction;
        late->keep_writes = keep_writes;
        session->transaction = 0;
        fail(op, IDEM_VERDICT_UNKNOWN);
    } else {
        end_level(session->transaction, op, keep_writes);
        if (world_strikes(FAULT_ANSWER_LOST))
            break_off(session, op, IDEM_VERDICT_UNKNOWN);
    }
    witness_end(op, claim);
}

bool world_is_leased(uint32_t claim)
{
    const event *const granted = &world.log->events[claim];
    for (const row *stored = rows; stored < rows + row_count; stored++)
        if (stored->present && stored->committed.record.owner == granted->grant.owner &&
            witness_key(&stored->id) == granted->key)
            return !idem_record_is_abandoned(record_of(stored), world.now_ms);
    return false;
}

uint32_t world_unfinished_claim(void)
{
    for (const row *stored = rows; stored < rows + row_count; stored++)
        if (stored->holder)
            return stored->holder;
    return 0;
}
