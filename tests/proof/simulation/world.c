#include "world.h"

#include "base/arena.h"
#include "base/common.h"
#include "support/process.h"

enum { OUTCOME_MAX = 96, PACKETS_MAX = 1024, START_MS = 1000000 };

typedef struct row {
    idem_digest id;
    bool present;
    idem_record record;
    unsigned char outcome[OUTCOME_MAX];
    uint32_t caller; /* any call for this key */
    uint32_t holder; /* the call that was told of the claim in `record` */

    uint64_t transaction; /* the open one that holds the key, or 0 */
    uint64_t transaction_owner;
    idem_record uncommitted;
} row;

/* A copy of an operation, which its sender no longer waits for. */
typedef struct packet {
    idem_op op;
    unsigned char outcome[OUTCOME_MAX];
    int64_t due_ms;
    uint64_t transaction; /* the one that it ends, or 0 */
    trail writes;         /* the run whose writes that commits, if any */
} packet;

simulated_world world;

static uint32_t rates[FAULT_KINDS];
static row rows[WORLD_KEYS_MAX];
static size_t row_count;
static packet packets[PACKETS_MAX];
static size_t packet_count;
static uint64_t transactions_begun;
static int64_t outage_until_ms;

void world_start(uint64_t seed)
{
    world.dice = (dice){ seed };
    world.now_ms = START_MS;
    world.log->last = 0;
    row_count = packet_count = transactions_begun = 0;
    outage_until_ms = 0;
    for (fault kind = 0; kind < FAULT_KINDS; kind++) {
        const uint32_t most = kind >= FAULT_OUTAGE ? 30 : 150;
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
    REQUIRE(row_count < WORLD_KEYS_MAX);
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
    if (!world.ignores_tokens || !found || op->kind == IDEM_OP_CLAIM)
        return idem_op_decide(op, found, world.now_ms, next);
    idem_op impostor = *op;
    impostor.owner = found->owner;
    const idem_change change = idem_op_decide(&impostor, found, world.now_ms, next);
    op->verdict = impostor.verdict;
    return change;
}

static void write_row(row *stored, const idem_record *record)
{
    stored->present = true;
    stored->record = *record;
    stored->record.name = "";
    copy_outcome(stored->outcome, &stored->record.outcome);
}

static void apply(idem_op *op)
{
    row *const stored = row_of(op);
    if (stored->transaction) {
        if (op->kind == IDEM_OP_CLAIM)
            idem_op_answer(op, IDEM_VERDICT_LOCKED, NULL, world.now_ms);
        else
            idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "a transaction holds the row");
        return;
    }
    idem_record next;
    const idem_change change = decide(op, stored->present ? &stored->record : NULL, &next);
    if (change == IDEM_CHANGE_NONE)
        return;
    if (op->kind != IDEM_OP_RENEW)
        stored->holder = 0;
    else if (stored->holder)
        history_add(world.log, (event){ .kind = EVENT_RENEWAL, .call = stored->holder });
    if (change == IDEM_CHANGE_WRITE)
        write_row(stored, &next);
    else
        stored->present = false;
}

static void close_transaction(idem_op *op, uint64_t transaction, trail writes)
{
    row *const stored = row_of(op);
    if (stored->transaction != transaction)
        return;
    stored->transaction = 0;
    op->verdict = IDEM_VERDICT_GRANTED;
    if (op->kind != IDEM_OP_COMPLETE)
        return;
    idem_record next;
    REQUIRE(decide(op, &stored->uncommitted, &next) == IDEM_CHANGE_WRITE);
    write_row(stored, &next);
    stored->holder = 0;
    if (writes.run)
        history_add(world.log,
                    (event){ .kind = EVENT_COMMIT, .call = writes.call, .run = writes.run });
}

static packet *send_late(const idem_op *op, int64_t delay_ms)
{
    REQUIRE(packet_count < PACKETS_MAX);
    packet *const sent = &packets[packet_count++];
    *sent = (packet){ .op = *op, .due_ms = world.now_ms + delay_ms };
    sent->op.name = "";
    copy_outcome(sent->outcome, &sent->op.outcome);
    return sent;
}

static void deliver(packet *late)
{
    alignas(max_align_t) unsigned char seed[4 * OUTCOME_MAX];
    idem_arena memory = idem_arena_seeded(seed, sizeof seed);
    idem_error error;
    idem_op op = late->op;
    op.outcome.data = late->outcome;
    op.memory = &memory;
    op.error = &error;
    if (late->transaction)
        close_transaction(&op, late->transaction, late->writes);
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

static void witness_claim(const idem_op *claim, const trail *by)
{
    history_add(world.log, (event){
                               .kind = EVENT_CLAIM,
                               .call = by->call,
                               .claim.since_ms = claim->record.claimed_at_ms,
                           });
}

bool world_execute(idem_op *op, const trail *by, bool resent)
{
    if (op->kind == IDEM_OP_CLAIM)
        row_of(op)->caller = by->call;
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
        row_of(op)->holder = by->call;
        witness_claim(op, by);
    } else if (op->kind == IDEM_OP_PEEK && op->verdict != IDEM_VERDICT_NO_RECORD) {
        history_add(world.log, (event){ .kind = EVENT_FORGET, .call = row_of(op)->caller });
    }
    return !again;
}

static uint64_t transaction_of(const idem_op *op)
{
    const row *const stored = row_of(op);
    return stored->transaction_owner == op->owner ? stored->transaction : 0;
}

void world_hang_up(const idem_op *op)
{
    if (!transaction_of(op))
        return;
    packet *const rollback = send_late(op, world_delay_ms());
    rollback->op.kind = IDEM_OP_RELEASE;
    rollback->transaction = transaction_of(op);
}

void world_begin(idem_op *claim, const trail *by)
{
    row *const stored = row_of(claim);
    stored->caller = by->call;
    if (refuses()) {
        fail(claim, IDEM_VERDICT_NOT_APPLIED);
        return;
    }
    if (stored->transaction) {
        idem_op_answer(claim, IDEM_VERDICT_LOCKED, NULL, world.now_ms);
        return;
    }
    if (decide(claim, stored->present ? &stored->record : NULL, &stored->uncommitted) ==
        IDEM_CHANGE_WRITE) {
        stored->transaction = ++transactions_begun;
        stored->transaction_owner = claim->owner;
    }
    const bool unanswered = world_strikes(FAULT_ANSWER_LOST);
    if (unanswered || world_strikes(FAULT_DISCONNECT))
        world_hang_up(claim);
    if (unanswered)
        fail(claim, IDEM_VERDICT_UNKNOWN);
    else if (claim->verdict == IDEM_VERDICT_GRANTED)
        witness_claim(claim, by);
}

void world_end(idem_op *op, const trail *by, bool keep_writes)
{
    const uint64_t transaction = transaction_of(op);
    const trail writes = keep_writes ? *by : (trail){ 0 };
    if (!transaction || refuses() || world_strikes(FAULT_LOST)) {
        world_hang_up(op);
        fail(op, dice_chance(&world.dice, 300) ? IDEM_VERDICT_NOT_APPLIED : IDEM_VERDICT_UNKNOWN);
    } else if (world_strikes(FAULT_LATE)) {
        packet *const late = send_late(op, world_delay_ms());
        late->transaction = transaction;
        late->writes = writes;
        fail(op, IDEM_VERDICT_UNKNOWN);
    } else {
        close_transaction(op, transaction, writes);
        if (world_strikes(FAULT_ANSWER_LOST))
            fail(op, IDEM_VERDICT_UNKNOWN);
    }
}

bool world_is_leased(const idem_op *claim)
{
    const row *const stored = row_of(claim);
    return stored->present && stored->record.owner == claim->owner &&
           !idem_record_is_abandoned(&stored->record, world.now_ms);
}

uint32_t world_unfinished_call(void)
{
    for (const row *stored = rows; stored < rows + row_count; stored++)
        if (stored->holder)
            return stored->holder;
    return 0;
}
