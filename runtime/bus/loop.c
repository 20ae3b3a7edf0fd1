#include "bus/loop.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/options.h"
#include "base/thread.h"
#include "bus/drive.h"
#include "bus/join.h"
#include "bus/pipeline.h"
#include "bus/round_trip.h"
#include "bus/workers.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    DEFAULT_MAX_IN_FLIGHT = 1024,
    DEFAULT_MAX_WORKERS = 256,
    /* Small enough that the server works on one part of a pipeline while we make the next. */
    OPS_PER_SUBMIT = 32,
    /* Slow handlers, or callbacks that keep submitting, must not keep other descriptors waiting. */
    SLICE_MS = 1,
    SLICE_STEPS = 4096,
};

struct idem_loop {
    idem_engine *engine;
    uint64_t max_in_flight;
    uint64_t in_flight;
    int epoll_fd;
    bool processing;

    idem_pipeline pipeline;
    idem_attempt_queue waiting; /* for another caller's outcome */
    idem_mailbox mailbox;

    idem_pool own_pool; /* of one connection, for a store that answers later */
    idem_pooled *pooled;
    idem_workers store_worker; /* for a store that only blocks */
    idem_workers peeker; /* for one with a single writer, which may keep that worker waiting */
    idem_workers transactors;
    idem_workers runners; /* of slow handlers */
    idem_attempt_queue for_runners;
};

idem_bus *idem_loop_bus(const idem_loop *loop)
{
    return &loop->engine->root;
}

int idem_loop_fd(const idem_loop *loop)
{
    return loop->epoll_fd;
}

bool idem_loop_is_full(const idem_loop *loop)
{
    return loop->in_flight >= loop->max_in_flight;
}

/* On other threads */

static bool ask_store(struct idem_attempt *const *attempts, size_t count)
{
    idem_op *ops[IDEM_WORK_AT_ONCE_MAX];
    for (size_t i = 0; i < count; i++)
        ops[i] = &attempts[i]->state.op;
    idem_pool_execute(&attempts[0]->bus.engine->pool, ops, count);
    return true;
}

static bool transact(struct idem_attempt *const *attempts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        idem_attempt_proceed(attempts[i]);
    return true;
}

static bool run_handler(struct idem_attempt *const *attempts, size_t count)
{
    (void)count;
    return idem_attempt_call_handler(attempts[0]);
}

static void post_finished(struct idem_attempt *attempt)
{
    idem_mailbox_send(attempt->mailbox, &attempt, 1);
}

/* To and from the store */

static void send_ops(idem_pipeline *pipeline, idem_op *const *ops, size_t count)
{
    idem_loop *const loop = IDEM_HOLDER(pipeline, idem_loop, pipeline);
    const idem_engine *const engine = loop->engine;
    if (count == 0)
        return;
    if (loop->pooled) {
        const int cancellation = idem_cancellation_off();
        engine->methods.submit(loop->pooled->connection, ops, count, engine->options.timeout_ms);
        idem_cancellation_restore(cancellation);
        return;
    }
    idem_attempt_queue asking = TAILQ_HEAD_INITIALIZER(asking);
    idem_attempt_queue peeking = TAILQ_HEAD_INITIALIZER(peeking);
    for (size_t i = 0; i < count; i++) {
        struct idem_attempt *const attempt = IDEM_HOLDER(ops[i], struct idem_attempt, state.op);
        const bool peeks = engine->methods.single_writer && ops[i]->kind == IDEM_OP_PEEK;
        TAILQ_INSERT_TAIL(peeks ? &peeking : &asking, attempt, mail_link);
    }
    idem_workers_give(&loop->store_worker, &asking);
    idem_workers_give(&loop->peeker, &peeking);
}

static void read_mail(idem_loop *loop, bool rung_by_others)
{
    idem_attempt_queue mail = TAILQ_HEAD_INITIALIZER(mail);
    idem_mailbox_receive(&loop->mailbox, &mail, rung_by_others);
    for (struct idem_attempt *attempt = TAILQ_FIRST(&mail), *next; attempt; attempt = next) {
        next = TAILQ_NEXT(attempt, mail_link);
        if (attempt->turned_away)
            idem_attempt_turn_away(attempt);
        attempt->turned_away = false;
        if (attempt->asking)
            idem_pipeline_answered(&loop->pipeline, (idem_op *const[]){ &attempt->state.op }, 1);
        else
            idem_pipeline_resume(&loop->pipeline, attempt);
    }
}

static void retry_waiting(idem_loop *loop)
{
    const int64_t now_ms = TAILQ_EMPTY(&loop->waiting) ? 0 : idem_now_ms();
    bool any = false;
    for (struct idem_attempt *attempt = TAILQ_FIRST(&loop->waiting), *next; attempt;
         attempt = next) {
        next = TAILQ_NEXT(attempt, link);
        if (attempt->due_ms > now_ms && !attempt->waiter.woken)
            continue;
        idem_waiters_leave(&loop->engine->waiters, &attempt->waiter);
        TAILQ_REMOVE(&loop->waiting, attempt, link);
        idem_state_retry(&attempt->state);
        idem_pipeline_add(&loop->pipeline, attempt);
        any = true;
    }
    /* A waiter may have been rung for just before it left. */
    if (any)
        read_mail(loop, true);
}

static void take_news(idem_loop *loop)
{
    const int cancellation = idem_cancellation_off();
    read_mail(loop, false);
    for (size_t count = IDEM_PIPELINE_SEND_MAX; loop->pooled && count == IDEM_PIPELINE_SEND_MAX;) {
        idem_op *answered[IDEM_PIPELINE_SEND_MAX];
        count = loop->engine->methods.collect(loop->pooled->connection, answered, count);
        idem_pipeline_answered(&loop->pipeline, answered, count);
    }
    retry_waiting(loop);
    idem_cancellation_restore(cancellation);
}

static int store_timeout_ms(const idem_loop *loop)
{
    return loop->pooled ? loop->engine->methods.patience_ms(loop->pooled->connection) : -1;
}

static void await_descriptor(const idem_loop *loop, int timeout_ms)
{
    const int cancellation = idem_cancellation_off();
    poll(&(struct pollfd){ .fd = loop->epoll_fd, .events = POLLIN }, 1, timeout_ms);
    idem_cancellation_restore(cancellation);
}

static void await_news(idem_pipeline *pipeline)
{
    idem_loop *const loop = IDEM_HOLDER(pipeline, idem_loop, pipeline);
    await_descriptor(loop, store_timeout_ms(loop));
    take_news(loop);
}

/* On the loop's thread */

static void ring(idem_loop *loop)
{
    if (!loop->mailbox.rung)
        idem_mailbox_send(&loop->mailbox, NULL, 0);
}

void idem_loop_add(idem_loop *loop, struct idem_attempt *attempt, void (*ended)(idem_owner *owner))
{
    attempt->ended = ended;
    attempt->mailbox = &loop->mailbox;
    const bool transacts = attempt->keyed && attempt->state.transactional;
    attempt->resume = transacts ? NULL : post_finished;
    attempt->for_workers = attempt->slow && !transacts ? &loop->for_runners : NULL;
    loop->in_flight++;
    idem_pipeline_add(&loop->pipeline, attempt);
    if (!loop->processing)
        ring(loop);
}

/* Transactions queue for their connections, holding no claim. A replay need not wait with them. */
static void start_transaction(idem_loop *loop, struct idem_attempt *attempt)
{
    const size_t load = idem_workers_load(&loop->transactors);
    const bool full = attempt->slow && attempt->state.commits_in_doubt == 0 &&
                      load >= loop->runners.work.thread_limit;
    if (!attempt->state.peeked && (full || load >= loop->transactors.work.thread_limit)) {
        idem_state_peek(&attempt->state);
    } else if (full) {
        idem_attempt_turn_away(attempt);
    } else {
        idem_attempt_queue one = TAILQ_HEAD_INITIALIZER(one);
        TAILQ_INSERT_TAIL(&one, attempt, mail_link);
        idem_workers_give(&loop->transactors, &one);
        return;
    }
    idem_pipeline_resume(&loop->pipeline, attempt);
}

static void take_back(idem_loop *loop, struct idem_attempt *attempt)
{
    if (attempt->state.step == IDEM_STEP_WAIT)
        attempt->due_ms = idem_attempt_next_try_ms(attempt);

    if (attempt->state.step == IDEM_STEP_WAIT) {
        idem_waiters_join(&loop->engine->waiters, &attempt->waiter, &attempt->state.op.id,
                          loop->mailbox.fd);
        TAILQ_INSERT_TAIL(&loop->waiting, attempt, link);
    } else if (attempt->state.step == IDEM_STEP_ASK) {
        start_transaction(loop, attempt);
    } else {
        loop->in_flight--;
        attempt->ended(attempt->owner);
        idem_pipeline_send_if_due(&loop->pipeline);
    }
}

/* Runs that are ready together go over together, or each would cost two switches of thread. */
static void hand_over(idem_loop *loop)
{
    idem_workers_give(&loop->runners, &loop->for_runners);
}

static bool run_next(idem_loop *loop)
{
    const struct idem_attempt *const next = TAILQ_FIRST(&loop->pipeline.ready);
    if (next && !next->for_workers)
        hand_over(loop);
    return idem_pipeline_run_next(&loop->pipeline);
}

static void stop_processing(idem_loop *loop)
{
    idem_pipeline_send(&loop->pipeline);
    hand_over(loop);
    if (idem_pipeline_timeout_ms(&loop->pipeline) == 0)
        ring(loop);
    loop->processing = false;
}

/* Where the store syncs, each part of a pipeline that writes would wait for a sync of its own. */
static void size_submits(idem_loop *loop)
{
    const idem_engine *const engine = loop->engine;
    if (engine->methods.submit && !engine->methods.immediate)
        loop->pipeline.ops_per_send = engine->methods.syncs && !engine->paces.peeking_pays
                                          ? IDEM_PIPELINE_SEND_MAX
                                          : OPS_PER_SUBMIT;
}

static void process(void *argument)
{
    idem_loop *const loop = argument;
    idem_pipeline *const pipeline = &loop->pipeline;
    idem_pipeline_enter(pipeline);
    size_submits(loop);
    take_news(loop);
    const int64_t end_ms = idem_rough_now_ms() + SLICE_MS;
    for (int steps = 0; steps < SLICE_STEPS; steps++) {
        idem_pipeline_claim_ahead(pipeline);
        struct idem_attempt *const done = idem_pipeline_take_done(pipeline);
        if (done)
            take_back(loop, done);
        else if (idem_rough_now_ms() >= end_ms || !run_next(loop))
            break;
    }
    stop_processing(loop);
}

static void unwound(void *argument)
{
    idem_loop *const loop = argument;
    idem_pipeline_unwind(&loop->pipeline);
    stop_processing(loop);
}

void idem_loop_process(idem_loop *loop)
{
    if (loop->processing)
        return;
    loop->processing = true;
    idem_guard(process, unwound, loop);
}

int idem_loop_timeout_ms(const idem_loop *loop)
{
    int timeout_ms = idem_pipeline_timeout_ms(&loop->pipeline);
    if (timeout_ms == 0)
        return 0;
    timeout_ms = idem_sooner_ms(timeout_ms, store_timeout_ms(loop));
    const int64_t now_ms = TAILQ_EMPTY(&loop->waiting) ? 0 : idem_now_ms();
    const struct idem_attempt *attempt;
    TAILQ_FOREACH (attempt, &loop->waiting, link)
        timeout_ms = idem_sooner_ms(
            timeout_ms, attempt->waiter.woken ? 0 : (int)idem_max(0, attempt->due_ms - now_ms));
    return timeout_ms;
}

/* Opening and closing */

static bool watch(const idem_loop *loop, int fd)
{
    return epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){ .events = EPOLLIN }) == 0;
}

static bool acquire_resources(idem_loop *loop, size_t max_workers)
{
    const idem_store_methods *const methods = &loop->engine->methods;
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (!idem_mailbox_open(&loop->mailbox) || loop->epoll_fd < 0 || !watch(loop, loop->mailbox.fd))
        return false;
    /* With a single writer, more transactions could only wait for each other and time out. */
    const size_t transactions =
        methods->single_writer ? 1 : loop->engine->transactions.settings.limit;
    const idem_work transacting = { transact, 1, transactions, false, &loop->mailbox };
    const idem_work asking = { ask_store, IDEM_WORK_AT_ONCE_MAX, 1, false, &loop->mailbox };
    const idem_work running = { run_handler, 1, max_workers, true, &loop->mailbox };
    if (!idem_workers_start(&loop->runners, &running) ||
        (methods->begin && !idem_workers_start(&loop->transactors, &transacting)))
        return false;
    if (!methods->submit)
        return methods->immediate ||
               (idem_workers_start(&loop->store_worker, &asking) &&
                (!methods->single_writer || idem_workers_start(&loop->peeker, &asking)));
    loop->pooled = idem_pool_borrow(&loop->own_pool, IDEM_BORROW_IF_FREE, NULL);
    return loop->pooled && watch(loop, methods->descriptor(loop->pooled->connection));
}

idem_status idem_loop_open(idem_loop **loop, idem_bus *bus, const idem_loop_options *options,
                           idem_error *error)
{
    static const idem_pipeline_io io = { send_ops, await_news };
    if (loop)
        *loop = NULL;
    idem_error_clear(error);
    if (!loop || !bus)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the loop or the bus is NULL");
    if (idem_bus_is_joined(bus))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "a loop's commands cannot join a transaction; open it on the bus");
    idem_loop_options settings;
    const idem_option_range ranges[] = {
        { "max_in_flight", &settings.max_in_flight, DEFAULT_MAX_IN_FLIGHT, UINT64_MAX },
        { "max_workers", &settings.max_workers, DEFAULT_MAX_WORKERS, UINT16_MAX },
        { 0 },
    };
    idem_status status =
        idem_options_read(&settings, sizeof settings, options, "idem_loop_options", error);
    if (status == IDEM_OK)
        status = idem_options_settle(ranges, error);
    if (status != IDEM_OK)
        return status;

    idem_loop *const opened = calloc(1, sizeof *opened);
    if (!opened)
        return idem_error_no_memory(error);
    idem_engine *const engine = opened->engine = bus->engine;
    opened->max_in_flight = settings.max_in_flight;
    TAILQ_INIT(&opened->waiting);
    TAILQ_INIT(&opened->for_runners);
    idem_pipeline_init(&opened->pipeline, bus, &io);
    idem_pool_init(&opened->own_pool, &engine->keeper.upkeep.settings);

    if (!acquire_resources(opened, (size_t)settings.max_workers)) {
        idem_loop_close(opened);
        return idem_error_set(error, IDEM_ERR_MEMORY,
                              "out of memory, threads or descriptors for an event loop");
    }
    *loop = opened;
    return IDEM_OK;
}

void idem_loop_close(idem_loop *loop)
{
    if (!loop)
        return;
    while (loop->in_flight > 0) {
        await_descriptor(loop, idem_loop_timeout_ms(loop));
        idem_loop_process(loop);
    }
    const int cancellation = idem_cancellation_off();
    idem_workers_stop(&loop->store_worker);
    idem_workers_stop(&loop->peeker);
    idem_workers_stop(&loop->transactors);
    idem_workers_stop(&loop->runners);
    if (loop->pooled)
        idem_pool_give_back(&loop->own_pool, loop->pooled, false);
    idem_pool_destroy(&loop->own_pool);
    idem_mailbox_close(&loop->mailbox);
    if (loop->epoll_fd >= 0)
        close(loop->epoll_fd);
    free(loop);
    idem_cancellation_restore(cancellation);
}
