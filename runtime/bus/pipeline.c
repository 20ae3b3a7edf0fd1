#include "bus/pipeline.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "bus/attempt_private.h"
#include "bus/drive.h"
#include "bus/round_trip.h"

/* On a sharded store, a claim that is this much later than usual holds back no others. */
enum { OVERDUE_ROUND_TRIPS = 4, OVERDUE_MS = 2 };

/* On a store that answers at once, every attempt goes alone, and nothing is timed. */
static int64_t now_ns(const idem_pipeline *pipeline)
{
    return pipeline->engine->methods.immediate ? 0 : idem_now_ns();
}

static int64_t horizon_ns(const idem_pipeline *pipeline)
{
    return idem_min(pipeline->engine->paces.round_trip_ns, IDEM_HORIZON_NS_MAX);
}

/* Whether it makes its own calls to the store, in its turn. */
static bool goes_alone(const idem_pipeline *pipeline, const struct idem_attempt *attempt)
{
    return !attempt->keyed || attempt->state.transactional || attempt->in_turn ||
           pipeline->engine->methods.immediate;
}

/* The queues */

static void leave_queue(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    idem_attempt_queue *const queue = attempt->queue;
    if (queue)
        TAILQ_REMOVE(queue, attempt, link);
    if (queue == &pipeline->claiming || queue == &pipeline->ready)
        pipeline->reserved_ns -= attempt->reserved_ns;
    pipeline->ready_count -= queue == &pipeline->ready;
    attempt->queue = NULL;
}

static void move(idem_pipeline *pipeline, struct idem_attempt *attempt, idem_attempt_queue *queue)
{
    leave_queue(pipeline, attempt);
    attempt->queue = queue;
    if (queue == &pipeline->claiming || queue == &pipeline->ready)
        pipeline->reserved_ns += attempt->reserved_ns = idem_pace_run_ns(attempt->pace);
    pipeline->ready_count += queue == &pipeline->ready;

    struct idem_attempt *before = TAILQ_LAST(queue, idem_attempt_queue);
    while (queue == &pipeline->requeued && before && before->place > attempt->place)
        before = TAILQ_PREV(before, idem_attempt_queue, link);
    if (before)
        TAILQ_INSERT_AFTER(queue, before, attempt, link);
    else
        TAILQ_INSERT_HEAD(queue, attempt, link);
}

static void line_up(idem_pipeline *pipeline, struct idem_attempt *attempt, idem_attempt_queue *line)
{
    move(pipeline, attempt, pipeline->engine->methods.immediate ? &pipeline->ready : line);
}

static struct idem_attempt *next_in_line(const idem_pipeline *pipeline)
{
    return TAILQ_FIRST(TAILQ_EMPTY(&pipeline->requeued) ? &pipeline->queued : &pipeline->requeued);
}

/* Asking */

static void ask(idem_pipeline *pipeline, struct idem_attempt *attempt, idem_attempt_queue *queue)
{
    move(pipeline, attempt, queue);
    attempt->asking = true;
    attempt->sent_ns = INT64_MAX;
    pipeline->asking_count++;
    pipeline->unsent[pipeline->unsent_count++] = attempt;
    if (pipeline->unsent_count >= pipeline->ops_per_send)
        idem_pipeline_send(pipeline);
}

/* Put the attempt where its step belongs. */
static void route(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    const idem_state *const state = &attempt->state;
    if (state->step == IDEM_STEP_RUN)
        move(pipeline, attempt, &pipeline->ready);
    else if (state->step == IDEM_STEP_ASK && !idem_state_would_claim(state))
        ask(pipeline, attempt,
            state->op.kind == IDEM_OP_RENEW ? &pipeline->claiming : &pipeline->busy);
    else if (state->step == IDEM_STEP_ASK && !(pipeline->io && state->transactional))
        line_up(pipeline, attempt, &pipeline->requeued);
    else if (pipeline->io)
        move(pipeline, attempt, &pipeline->done);
    else
        leave_queue(pipeline, attempt);
}

static void stop_asking(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    attempt->asking = false;
    pipeline->asking_count--;
    route(pipeline, attempt);
}

static void learn_from(const idem_pipeline *pipeline, const struct idem_attempt *answered)
{
    idem_paces *const paces = &pipeline->engine->paces;
    const idem_op *const op = &answered->state.op;
    const bool fault =
        op->verdict == IDEM_VERDICT_UNKNOWN || op->verdict == IDEM_VERDICT_NOT_APPLIED;
    const bool peeking_pays = fault || op->verdict == IDEM_VERDICT_DONE;
    /* A single writer's reads say nothing of how long a claim takes. */
    if (!fault && !(op->kind == IDEM_OP_PEEK && pipeline->engine->methods.single_writer))
        idem_paces_note_round_trip(paces, idem_now_ns() - answered->sent_ns);
    if (paces->peeking_pays != peeking_pays)
        paces->peeking_pays = peeking_pays;
}

void idem_pipeline_answered(idem_pipeline *pipeline, idem_op *const *ops, size_t count)
{
    if (count > 0 && !pipeline->engine->methods.immediate)
        learn_from(pipeline, IDEM_HOLDER(ops[count - 1], struct idem_attempt, state.op));
    for (size_t i = 0; i < count; i++) {
        struct idem_attempt *const attempt = IDEM_HOLDER(ops[i], struct idem_attempt, state.op);
        idem_attempt_answered(attempt);
        if (pipeline->recorder)
            idem_recorder_watch(pipeline->recorder, &attempt->state);
        stop_asking(pipeline, attempt);
    }
}

/* A handler's forked child leaves the answers to its parent. */
static size_t count_unanswered(const idem_pipeline *pipeline)
{
    return pipeline->forks == pipeline->engine->forks
               ? pipeline->asking_count - pipeline->unsent_count
               : 0;
}

static void collect(idem_pipeline *pipeline, bool waits)
{
    idem_op *answered[IDEM_RECORDER_CONNECTIONS];
    idem_pipeline_answered(pipeline, answered,
                           idem_recorder_collect(pipeline->recorder, answered, waits));
}

void idem_pipeline_send(idem_pipeline *pipeline)
{
    while (pipeline->unsent_count > 0) {
        idem_op *ops[IDEM_PIPELINE_SEND_MAX];
        size_t count = 0;
        const int64_t sent_ns = now_ns(pipeline);
        for (size_t i = 0; i < pipeline->unsent_count; i++) {
            struct idem_attempt *const attempt = pipeline->unsent[i];
            attempt->sent_ns = sent_ns;
            if ((ops[count] = idem_attempt_ask(attempt)))
                count++;
            else
                stop_asking(pipeline, attempt);
        }
        pipeline->unsent_count = 0;
        pipeline->unrecorded_since_ns = 0;
        if (pipeline->io && !pipeline->engine->methods.immediate) {
            pipeline->io->send(pipeline, ops, count);
            continue;
        }
        idem_pool_execute(&pipeline->engine->pool, ops, count);
        idem_pipeline_answered(pipeline, ops, count);
    }
    while (pipeline->recorder && count_unanswered(pipeline) > 0)
        collect(pipeline, true);
}

/* Between quick handlers it is enough to write it. A slow one may outlast the connection. */
static void send_outcome(idem_pipeline *pipeline, int64_t next_run_ns)
{
    struct idem_attempt *const attempt = pipeline->unsent_count == 1 ? pipeline->unsent[0] : NULL;
    if (!attempt || attempt->state.op.kind != IDEM_OP_COMPLETE ||
        idem_max(pipeline->last_run_ns, next_run_ns) >= IDEM_HORIZON_NS_MAX ||
        !idem_recorder_sends_ahead(pipeline->recorder)) {
        idem_pipeline_send(pipeline);
        return;
    }
    pipeline->unsent_count = 0;
    pipeline->unrecorded_since_ns = 0;
    attempt->sent_ns = idem_now_ns();
    collect(pipeline, false);
    idem_recorder_submit(pipeline->recorder, idem_attempt_ask(attempt));
    while (!idem_recorder_is_ready(pipeline->recorder))
        collect(pipeline, true);
}

/* Twice the horizon, so that handlers which keep to their estimate fill one round trip. */
static bool is_due(const idem_pipeline *pipeline, int64_t by_ns)
{
    return pipeline->unrecorded_since_ns != 0 &&
           by_ns - pipeline->unrecorded_since_ns >
               idem_min(2 * horizon_ns(pipeline), IDEM_HORIZON_NS_MAX);
}

void idem_pipeline_send_if_due(idem_pipeline *pipeline)
{
    if (pipeline->unrecorded_since_ns != 0 && is_due(pipeline, now_ns(pipeline)))
        idem_pipeline_send(pipeline);
}

/* Claiming ahead */

static void admit(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    if (goes_alone(pipeline, attempt))
        move(pipeline, attempt, &pipeline->ready);
    else
        ask(pipeline, attempt, &pipeline->claiming);
}

static void pass_overdue_claims(idem_pipeline *pipeline)
{
    const int64_t limit_ns = idem_now_ns() - OVERDUE_MS * 1000000 -
                             OVERDUE_ROUND_TRIPS * pipeline->engine->paces.round_trip_ns;
    for (struct idem_attempt *first;
         (first = TAILQ_FIRST(&pipeline->claiming)) && first->sent_ns < limit_ns;)
        move(pipeline, first, &pipeline->busy);
}

/* A read leaves nothing in doubt, so replays and faults need not wait in line. */
static void peek_at_queued(idem_pipeline *pipeline)
{
    for (struct idem_attempt *attempt; (attempt = TAILQ_FIRST(&pipeline->queued));) {
        if (attempt->keyed && !attempt->state.joined && !attempt->state.peeked) {
            idem_state_peek(&attempt->state);
            ask(pipeline, attempt, &pipeline->busy);
        } else {
            move(pipeline, attempt, &pipeline->requeued);
        }
    }
}

void idem_pipeline_claim_ahead(idem_pipeline *pipeline)
{
    const idem_engine *const engine = pipeline->engine;
    /* Any claim may have to wait for the writer, and a loop's replays are not to wait with it. */
    if (pipeline->io && engine->methods.single_writer)
        peek_at_queued(pipeline);
    if (engine->methods.sharded && next_in_line(pipeline))
        pass_overdue_claims(pipeline);
    for (struct idem_attempt *next; (next = next_in_line(pipeline)); admit(pipeline, next)) {
        const int64_t run_ns = idem_pace_run_ns(next->pace);
        if (pipeline->reserved_ns == 0 || pipeline->reserved_ns + run_ns <= horizon_ns(pipeline))
            continue;
        if (engine->paces.peeking_pays || run_ns >= IDEM_HORIZON_NS_MAX)
            peek_at_queued(pipeline);
        return;
    }
}

static void postpone(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    idem_attempt_postpone(attempt);
    route(pipeline, attempt);
}

static bool holds_unused_claim(const struct idem_attempt *attempt)
{
    return attempt->keyed && attempt->state.step == IDEM_STEP_RUN && !attempt->running;
}

/* Handlers have turned slow, or late claims have all come at once: keep only the first few. */
static void give_back_excess(idem_pipeline *pipeline, const struct idem_attempt *starting)
{
    int64_t ahead_ns = 0;
    for (struct idem_attempt *attempt = TAILQ_FIRST(&pipeline->ready), *next; attempt;
         attempt = next) {
        next = TAILQ_NEXT(attempt, link);
        ahead_ns += idem_pace_run_ns(attempt->pace);
        /* To release a later attempt would abandon it, and its handler may rerun anyway. */
        if (ahead_ns > 2 * IDEM_HORIZON_NS_MAX && attempt != starting &&
            holds_unused_claim(attempt) && attempt->state.op.attempt == 1)
            postpone(pipeline, attempt);
    }
    if (ahead_ns > 2 * IDEM_HORIZON_NS_MAX)
        idem_pipeline_send(pipeline);
}

/* Running */

static void run(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    const int64_t expected_ns = idem_pace_run_ns(attempt->pace);
    if (pipeline->recorder && pipeline->unsent_count > 0)
        send_outcome(pipeline, expected_ns);
    if (pipeline->recorder && idem_recorder_is_behind(pipeline->recorder)) {
        idem_attempt_cancel(attempt);
        attempt->state.status = idem_error_set(&attempt->error, IDEM_ERR_STORE,
                                               "the store has yet to take an earlier outcome");
        route(pipeline, attempt);
        return;
    }
    if (!pipeline->engine->methods.immediate &&
        expected_ns * (int64_t)pipeline->ready_count > 2 * IDEM_HORIZON_NS_MAX)
        give_back_excess(pipeline, attempt);
    int64_t start_ns = now_ns(pipeline);
    if (is_due(pipeline, start_ns + expected_ns)) {
        idem_pipeline_send(pipeline);
        start_ns = now_ns(pipeline);
    }

    pipeline->running = attempt;
    if (goes_alone(pipeline, attempt))
        idem_attempt_proceed(attempt);
    else
        idem_attempt_run(attempt);
    pipeline->running = NULL;
    if (pipeline->recorder && attempt->keyed)
        idem_recorder_watch(pipeline->recorder, &attempt->state);

    const int64_t end_ns = now_ns(pipeline);
    pipeline->last_run_ns = end_ns - start_ns;
    if (end_ns != 0 && !(attempt->keyed && attempt->state.op.kind == IDEM_OP_RENEW))
        idem_pace_note_run(attempt->pace, end_ns - start_ns);
    if (attempt->running) {
        move(pipeline, attempt, &pipeline->busy);
        return;
    }
    if (pipeline->unrecorded_since_ns == 0 && attempt->state.step == IDEM_STEP_ASK)
        pipeline->unrecorded_since_ns = end_ns;
    route(pipeline, attempt);
}

void idem_pipeline_add(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    attempt->forks = pipeline->forks; /* a handler's forked child leaves the rest to its parent */
    attempt->claimant = &pipeline->claimant;
    attempt->place = pipeline->arrivals++;
    /* Handing a run to a worker takes the same short time, whatever its handler. */
    attempt->pace =
        idem_pace_of(&pipeline->engine->paces, attempt->for_workers ? "" : attempt->owner->name);
    if (attempt->state.step == IDEM_STEP_RUN || (idem_state_would_claim(&attempt->state) &&
                                                 !(pipeline->io && attempt->state.transactional)))
        line_up(pipeline, attempt, &pipeline->queued);
    else
        route(pipeline, attempt);
}

void idem_pipeline_take_turn(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    bool ran = false;
    while (attempt->queue && !(ran && attempt->queue == &pipeline->busy)) {
        ran = attempt->queue == &pipeline->ready;
        if (ran) {
            run(pipeline, attempt);
        } else if (attempt->asking) {
            idem_pipeline_send(pipeline);
        } else {
            admit(pipeline, attempt);
            idem_pipeline_claim_ahead(pipeline);
        }
    }
}

bool idem_pipeline_run_next(idem_pipeline *pipeline)
{
    struct idem_attempt *const attempt = TAILQ_FIRST(&pipeline->ready);
    if (attempt)
        run(pipeline, attempt);
    return attempt != NULL;
}

void idem_pipeline_resume(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    if (attempt->running)
        idem_attempt_run(attempt);
    if (pipeline->unrecorded_since_ns == 0 && attempt->state.step == IDEM_STEP_ASK)
        pipeline->unrecorded_since_ns = now_ns(pipeline);
    route(pipeline, attempt);
}

struct idem_attempt *idem_pipeline_take_done(idem_pipeline *pipeline)
{
    struct idem_attempt *const attempt = TAILQ_FIRST(&pipeline->done);
    if (attempt)
        leave_queue(pipeline, attempt);
    return attempt;
}

int idem_pipeline_timeout_ms(const idem_pipeline *pipeline)
{
    const struct idem_attempt *const next = next_in_line(pipeline);
    if (!TAILQ_EMPTY(&pipeline->done) || pipeline->ready_count > 0 || pipeline->unsent_count > 0 ||
        (next && pipeline->reserved_ns == 0))
        return 0;
    return next && pipeline->engine->methods.sharded ? OVERDUE_MS : -1;
}

/* Letting go */

static void await_answers(idem_pipeline *pipeline)
{
    idem_pipeline_send(pipeline);
    if (count_unanswered(pipeline) > 0)
        pipeline->io->await(pipeline);
}

void idem_pipeline_withdraw(idem_pipeline *pipeline, struct idem_attempt *attempt)
{
    if (attempt->asking)
        idem_pipeline_send(pipeline);
    idem_attempt_cancel(attempt);
    route(pipeline, attempt);
}

static struct idem_attempt *first_unused_claim(const idem_pipeline *pipeline)
{
    struct idem_attempt *attempt = TAILQ_FIRST(&pipeline->ready);
    while (attempt && !holds_unused_claim(attempt))
        attempt = TAILQ_NEXT(attempt, link);
    return attempt;
}

void idem_pipeline_unwind(idem_pipeline *pipeline)
{
    struct idem_attempt *const running = pipeline->running;
    pipeline->running = NULL;
    if (running) {
        idem_attempt_cancel(running);
        if (goes_alone(pipeline, running))
            idem_attempt_proceed(running);
        route(pipeline, running);
    }
    for (struct idem_attempt *unused; (unused = first_unused_claim(pipeline)) ||
                                      pipeline->unsent_count + count_unanswered(pipeline) > 0;) {
        if (unused)
            postpone(pipeline, unused);
        else
            await_answers(pipeline);
    }
}

static struct idem_attempt *find_holder(idem_pipeline *pipeline, const idem_digest *id)
{
    const idem_attempt_queue *const queues[] = { &pipeline->ready, &pipeline->claiming,
                                                 &pipeline->busy };
    for (size_t i = 0; i < sizeof queues / sizeof *queues; i++) {
        struct idem_attempt *attempt;
        TAILQ_FOREACH (attempt, queues[i], link)
            if (attempt->keyed && (attempt->asking || attempt->state.step == IDEM_STEP_RUN) &&
                idem_digest_equal(&attempt->state.op.id, id))
                return attempt;
    }
    return NULL;
}

/* The nested dispatch then fares as if nothing had been claimed ahead or kept back. */
static idem_holding yield(idem_claimant *claimant, const struct idem_attempt *waiting)
{
    idem_pipeline *const pipeline = IDEM_HOLDER(claimant, idem_pipeline, claimant);
    if (waiting->bus.engine != pipeline->engine || waiting->forks != pipeline->forks)
        return IDEM_NOT_HELD;
    idem_holding holding = IDEM_NOT_HELD;
    for (struct idem_attempt *holder; (holder = find_holder(pipeline, &waiting->state.op.id));) {
        if (holder->running)
            return IDEM_HELD_FOR_GOOD;
        if (holder->asking)
            await_answers(pipeline);
        else
            postpone(pipeline, holder);
        holding = IDEM_HELD_NO_MORE;
    }
    return holding;
}

void idem_pipeline_init(idem_pipeline *pipeline, idem_bus *bus, const idem_pipeline_io *io)
{
    memset(pipeline, 0, offsetof(idem_pipeline, unsent));
    pipeline->claimant.yield = yield;
    pipeline->engine = bus->engine;
    pipeline->io = io;
    pipeline->ops_per_send = bus->engine->methods.immediate ? 1 : IDEM_PIPELINE_SEND_MAX;
    pipeline->forks = bus->engine->forks;
    TAILQ_INIT(&pipeline->queued);
    TAILQ_INIT(&pipeline->requeued);
    TAILQ_INIT(&pipeline->claiming);
    TAILQ_INIT(&pipeline->ready);
    TAILQ_INIT(&pipeline->busy);
    TAILQ_INIT(&pipeline->done);
}

void idem_pipeline_enter(idem_pipeline *pipeline)
{
    idem_frame *const frame = idem_thread_frame();
    pipeline->claimant.outer = frame->claimants;
    atomic_store_explicit(&pipeline->claimant.frame, frame, memory_order_relaxed);
    frame->claimants = &pipeline->claimant;
}
