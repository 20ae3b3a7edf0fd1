#include "../client/client.h"
#include "../witness.h"
#include "base/arena.h"
#include "bus/state.h"
#include "schedules.h"
#include "support/process.h"
#include "world.h"

enum { CALLERS_MAX = 5, BACKLOG_MAX = 4, RESENDS_MAX = 12, STEPS_MAX = 100000 };

/* A state and the memory that it points to. */
typedef struct attempt {
    idem_state state;
    uint32_t outcome[2]; /* the status and the run */
    idem_error error;
    bool resent;
    bool answered; /* by the store, though the state has yet to hear */
    unsigned tries_left;
} attempt;

/* A process: one dispatch at a time, and a keeper. */
typedef struct caller {
    request habit;
    unsigned calls_left;
    unsigned retries; /* how often it asks again for a key that is held */
    int64_t due_ms;
    int64_t keeper_due_ms;

    trail trail; /* zero between dispatches */
    world_session session;
    attempt current;
    bool in_handler;
    bool leased;
    idem_status status;
    attempt backlog[BACKLOG_MAX];
    size_t backlog_count;
} caller;

static idem_arena memory;
static uint32_t key_count;
static uint32_t other_payloads;

static void point_at_own_memory(attempt *tried)
{
    tried->state.op.error = &tried->error;
    tried->state.op.outcome.data = (const unsigned char *)tried->outcome;
}

static void begin_call(caller *self)
{
    request asked = self->habit;
    asked.key = dice_below(&world.dice, key_count);
    asked.payload = dice_chance(&world.dice, other_payloads);
    self->calls_left--;
    self->trail.call = history_add(world.log, (event){ .kind = EVENT_CALL, .request = asked });
    self->current = (attempt){ .tries_left = self->retries };
    self->current.state.step = IDEM_STEP_ASK;
    self->current.state.transactional = asked.transactional;
    self->current.state.op = (idem_op){
        .kind = IDEM_OP_CLAIM,
        .take_over = asked.rerun,
        .owner = dice_next(&world.dice),
        .id = { { (unsigned char)asked.key } },
        .fingerprint = { { (unsigned char)asked.payload } },
        .lease_ms = asked.lease_ms,
        .ttl_ms = asked.ttl_ms,
        .name = "order",
        .memory = &memory,
        .error = &self->current.error,
    };
    witness_name(&self->current.state.op.id, asked.key);
}

/* Sending and hearing the answer are two steps, so that anything can happen in between. */
static void ask(caller *self, attempt *tried)
{
    idem_state *const state = &tried->state;
    if (tried->answered) {
        tried->answered = false;
        idem_state_answered(state);
        return;
    }
    tried->answered = true;
    if (!state->transactional || state->op.kind == IDEM_OP_PEEK)
        tried->answered = world_execute(&state->op, self, tried->resent);
    else if (state->op.kind == IDEM_OP_CLAIM)
        world_begin(&self->session, &state->op, self);
    else
        world_end(&self->session, &state->op, state->keep_writes);
    tried->resent = !tried->answered;
}

/* What a driver may do with a claim before its handler starts. */
static bool delay_run(idem_state *state)
{
    if (state->confirmations < 3 && dice_chance(&world.dice, 200))
        idem_state_confirm(state);
    else if (state->op.attempt == 1 && dice_chance(&world.dice, 100))
        idem_state_postpone(state, dice_next(&world.dice));
    return state->step != IDEM_STEP_RUN;
}

static void run(caller *self)
{
    static const struct {
        idem_ending ending;
        idem_status status;
    } meanings[ENDINGS] = {
        [ENDING_RESULT] = { IDEM_ENDING_RESULT, IDEM_OK },
        [ENDING_REJECTION] = { IDEM_ENDING_REJECTION, IDEM_ERR_REJECTED },
        [ENDING_FAILURE] = { IDEM_ENDING_FAILURE, IDEM_ERR_FAILED },
        [ENDING_ABANDON] = { IDEM_ENDING_ABANDONED, IDEM_ERR_ABANDONED },
        [ENDING_STRAY] = { IDEM_ENDING_UNKNOWN, IDEM_ERR_ABANDONED },
    };
    attempt *const tried = &self->current;
    if (!self->in_handler && self->leased && delay_run(&tried->state))
        return;
    self->in_handler = !self->in_handler;
    if (self->in_handler) {
        const uint32_t number = tried->state.op.attempt;
        const uint32_t claim = witness_use(witness_key(&tried->state.op.id), number, self);
        self->trail.run = history_add(world.log, (event){ .kind = EVENT_RUN,
                                                          .call = self->trail.call,
                                                          .claim = claim,
                                                          .attempt = number });
        world_write(&self->session, self->trail);
        self->due_ms += dice_chance(&world.dice, 300) ? world_delay_ms() : 0;
        return;
    }
    const ending how = dice_chance(&world.dice, 50) ? ENDING_STRAY : pick_ending(&world.dice, 500);
    history_add(world.log, (event){ .kind = EVENT_RAN,
                                    .call = self->trail.call,
                                    .run = self->trail.run,
                                    .ending = how });
    tried->outcome[0] = meanings[how].status;
    tried->outcome[1] = how <= ENDING_REJECTION ? self->trail.run : 0;
    idem_state_ran(&tried->state, meanings[how].ending,
                   (idem_bytes){ (const unsigned char *)tried->outcome, sizeof tried->outcome });
}

static void end_call(caller *self)
{
    const idem_state *const state = &self->current.state;
    const bool replayed = state->step == IDEM_STEP_REPLAY;
    uint32_t outcome[2] = { state->status, 0 };
    if (replayed) {
        REQUIRE(state->op.record.outcome.size == sizeof outcome);
        memcpy(outcome, state->op.record.outcome.data, sizeof outcome);
    } else if (state->status == IDEM_OK) {
        memcpy(outcome, self->current.outcome, sizeof outcome);
    }
    self->status = (idem_status)outcome[0];
    history_add(world.log, (event){ .kind = EVENT_REPLY,
                                    .call = self->trail.call,
                                    .run = outcome[1],
                                    .reply = { self->status, replayed, state->recorded } });
    if (state->unsettled && self->backlog_count < BACKLOG_MAX) {
        self->current.tries_left = RESENDS_MAX;
        self->backlog[self->backlog_count++] = self->current;
    }
    self->trail = (trail){ 0 };
    self->leased = false;
    self->due_ms += dice_chance(&world.dice, 300) ? world_delay_ms() : 0;
}

static void step_caller(caller *self)
{
    idem_state *const state = &self->current.state;
    self->due_ms = world.now_ms + dice_below(&world.dice, 3);
    if (!self->trail.call) {
        begin_call(self);
    } else if (state->step == IDEM_STEP_ASK) {
        if (idem_state_would_claim(state) && !self->current.answered && !self->current.resent &&
            !state->peeked && dice_chance(&world.dice, 200))
            idem_state_peek(state);
        ask(self, &self->current);
        if (state->step == IDEM_STEP_RUN || state->op.kind == IDEM_OP_CLAIM)
            self->leased = state->step == IDEM_STEP_RUN && !state->transactional;
    } else if (state->step == IDEM_STEP_RUN) {
        run(self);
    } else if (state->step != IDEM_STEP_WAIT) {
        end_call(self);
    } else if (self->current.tries_left == 0) {
        idem_state_give_up(state);
    } else {
        self->current.tries_left--;
        self->due_ms += dice_below(&world.dice, (uint32_t)state->retry_after_ms + 1);
        idem_state_retry(state);
    }
}

static void step_keeper(caller *self)
{
    self->keeper_due_ms = world.now_ms + dice_below(&world.dice, self->habit.lease_ms / 2);
    if (self->leased) {
        idem_error error;
        idem_op renewal = self->current.state.op;
        renewal.kind = IDEM_OP_RENEW;
        renewal.error = &error;
        world_execute(&renewal, NULL, false);
    }
    for (size_t i = self->backlog_count; i-- > 0;) {
        attempt *const pending = &self->backlog[i];
        point_at_own_memory(pending);
        ask(self, pending);
        if (pending->answered)
            ask(self, pending);
        if (!pending->state.unsettled || --pending->tries_left == 0)
            *pending = self->backlog[--self->backlog_count];
    }
}

static void forget_any_key(void)
{
    idem_error error;
    idem_op op = {
        .kind = IDEM_OP_PEEK,
        .id = { { (unsigned char)dice_below(&world.dice, key_count) } },
        .name = "order",
        .memory = &memory,
        .error = &error,
    };
    world_execute(&op, NULL, false);
    if (op.verdict != IDEM_VERDICT_PENDING && op.verdict != IDEM_VERDICT_DONE)
        return;
    op.kind = IDEM_OP_FORGET;
    op.owner = op.record.owner;
    op.attempt = op.record.attempt;
    world_execute(&op, NULL, false);
}

static void suffer(caller *self)
{
    if (world_strikes(FAULT_FORGET))
        forget_any_key();
    if (world_strikes(FAULT_PAUSE))
        self->due_ms = self->keeper_due_ms = world.now_ms + world_delay_ms();
    if (!world_strikes(FAULT_CRASH))
        return;
    world_hang_up(&self->session);
    *self = (caller){
        .habit = self->habit,
        .calls_left = self->calls_left,
        .retries = self->retries,
        .due_ms = world.now_ms + world_delay_ms(),
    };
}

/* Let whoever is due first take one step. False when nobody has anything left to do. */
static bool step(caller *callers, uint32_t count)
{
    caller *next = NULL;
    bool is_keeper = false;
    int64_t due_ms = INT64_MAX;
    const uint32_t first = dice_below(&world.dice, count);
    for (uint32_t i = 0; i < count; i++) {
        caller *const each = &callers[(first + i) % count];
        if ((each->trail.call || each->calls_left > 0) && each->due_ms < due_ms)
            next = each, due_ms = each->due_ms, is_keeper = false;
        if ((each->leased || each->backlog_count > 0) && each->keeper_due_ms < due_ms)
            next = each, due_ms = each->keeper_due_ms, is_keeper = true;
    }
    if (!next)
        return false;
    world_advance(due_ms > world.now_ms ? due_ms : world.now_ms);
    if (is_keeper)
        step_keeper(next);
    else
        step_caller(next);
    suffer(next);
    return true;
}

static void play(caller *callers, uint32_t count)
{
    for (unsigned steps = 0; step(callers, count); steps++)
        REQUIRE(steps < STEPS_MAX);
}

/* Callers agree on a habit in some schedules, as the instances of one service would. */
static bool pick_habit(uint32_t share)
{
    return dice_below(&world.dice, 2) < share;
}

void play_states(void)
{
    static const uint32_t ttls_ms[] = { WORLD_TTL_MS, 3600000, WORLD_LEASE_MS / 2,
                                        3 * WORLD_TTL_MS };
    dice *const luck = &world.dice;
    key_count = dice_between(luck, 1, 3);
    other_payloads = dice_chance(luck, 400) ? 250 : 0;
    const uint32_t rerun_share = dice_below(luck, 3);
    const uint32_t transactional_share = dice_chance(luck, 500) ? dice_below(luck, 3) : 0;
    const uint32_t usual_ttl = dice_below(luck, 4);
    const uint32_t ttl_spread = dice_chance(luck, 500) ? 4 : 1;

    caller callers[CALLERS_MAX];
    const uint32_t count = dice_between(luck, 2, CALLERS_MAX);
    for (caller *each = callers; each < callers + count; each++) {
        *each = (caller){ .calls_left = dice_between(luck, 1, 6) };
        each->retries = dice_chance(luck, 500) ? dice_below(luck, 12) : 0;
        each->habit.ttl_ms = ttls_ms[(usual_ttl + dice_below(luck, ttl_spread)) % 4];
        each->habit.lease_ms = dice_between(luck, WORLD_LEASE_MS / 4, WORLD_LEASE_MS);
        each->habit.rerun = pick_habit(rerun_share);
        each->habit.transactional = pick_habit(transactional_share);
    }
    play(callers, count);

    /* Once all is calm and every lease has lapsed, no key may still be held. */
    world_heal();
    world_advance(world.now_ms + WORLD_LEASE_MS);
    for (uint32_t i = 0; i < 2 * key_count; i++) {
        callers->calls_left = 1;
        play(callers, 1);
        REQUIRE(callers->status != IDEM_ERR_IN_PROGRESS && callers->status != IDEM_ERR_STORE);
    }
    idem_arena_free(&memory);
}
