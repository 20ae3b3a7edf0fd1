#include "bus/loop.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/options.h"
#include "bus/bus.h"
#include "bus/drive.h"
#include "bus/worker.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    DEFAULT_MAX_IN_FLIGHT = 1024,
    /* Small enough that the server works on one part of a pipeline while we make the next. */
    OPS_PER_SEND = 32,
    OPS_PER_BLOCKING_CALL = 256,
    /* Callbacks that keep submitting must not keep the caller's other descriptors waiting. */
    PASSES_PER_PROCESS = 4,
};

struct idem_loop {
    idem_bus *bus;
    uint64_t max_in_flight;
    uint64_t in_flight;
    int epoll_fd;
    bool processing;

    idem_job_queue due;    /* for their next step */
    idem_job_queue unsent; /* to the store */
    size_t unsent_count;
    int64_t unsent_since_ms;
    idem_job_queue waiting; /* for another caller's outcome */
    idem_mailbox mailbox;

    idem_pool own_pool; /* of one connection, for a store that answers later */
    idem_line *line;
    idem_worker store_worker; /* for a store that only blocks */
    idem_worker errand_worker;
};

idem_bus *idem_loop_bus(const idem_loop *loop)
{
    return loop->bus;
}

int idem_loop_fd(const idem_loop *loop)
{
    return loop->epoll_fd;
}

bool idem_loop_enter(idem_loop *loop)
{
    if (loop->in_flight == loop->max_in_flight)
        return false;
    loop->in_flight++;
    return true;
}

void idem_loop_leave(idem_loop *loop)
{
    loop->in_flight--;
}

static size_t move_jobs(idem_job_queue *from, idem_job_queue *to, idem_job **moved, size_t limit)
{
    size_t count = 0;
    for (idem_job *job; count < limit && (job = TAILQ_FIRST(from)); moved[count++] = job) {
        TAILQ_REMOVE(from, job, link);
        TAILQ_INSERT_TAIL(to, job, link);
    }
    return count;
}

static void ask_blocking(idem_job_queue *jobs, idem_job_queue *done)
{
    idem_job *asked[OPS_PER_BLOCKING_CALL];
    idem_jobs_ask(asked, move_jobs(jobs, done, asked, OPS_PER_BLOCKING_CALL));
}

static void run_errand(idem_job_queue *jobs, idem_job_queue *done)
{
    idem_job *job;
    if (move_jobs(jobs, done, &job, 1) == 1)
        job->errand(job);
}

static void ring(idem_loop *loop)
{
    idem_job_queue none = TAILQ_HEAD_INITIALIZER(none);
    if (!loop->mailbox.rung)
        idem_mailbox_send(&loop->mailbox, &none);
}

void idem_loop_post(idem_loop *loop, idem_job *job, idem_job_action *ready)
{
    job->ready = ready;
    idem_job_queue one = TAILQ_HEAD_INITIALIZER(one);
    TAILQ_INSERT_TAIL(&one, job, link);
    idem_mailbox_send(&loop->mailbox, &one);
}

void idem_loop_offload(idem_loop *loop, idem_job *job, idem_job_action *errand,
                       idem_job_action *ready)
{
    job->errand = errand;
    job->ready = ready;
    idem_job_queue one = TAILQ_HEAD_INITIALIZER(one);
    TAILQ_INSERT_TAIL(&one, job, link);
    idem_worker_give(&loop->errand_worker, &one);
}

static void send_unsent(idem_loop *loop)
{
    const idem_bus *const bus = loop->bus;
    if (loop->unsent_count == 0)
        return;
    if (loop->line) {
        idem_op *ops[OPS_PER_SEND];
        size_t count = 0;
        idem_job *job;
        TAILQ_FOREACH (job, &loop->unsent, link)
            ops[count++] = &job->ticket.op;
        TAILQ_INIT(&loop->unsent);
        bus->methods.submit(loop->line->connection, ops, count, bus->options.timeout_ms);
    } else if (bus->methods.immediate) {
        while (!TAILQ_EMPTY(&loop->unsent))
            ask_blocking(&loop->unsent, &loop->due);
    } else {
        idem_worker_give(&loop->store_worker, &loop->unsent);
    }
    loop->unsent_count = 0;
}

static void send_soon(idem_loop *loop, idem_job *job)
{
    TAILQ_INSERT_TAIL(&loop->unsent, job, link);
    if (++loop->unsent_count == 1)
        loop->unsent_since_ms = idem_rough_now_ms();
    else if (loop->unsent_count == OPS_PER_SEND && loop->line)
        send_unsent(loop);
}

void idem_loop_drive(idem_loop *loop, idem_job *job, idem_job_action *ready)
{
    job->ready = ready;
    if (loop->processing && job->ticket.step == IDEM_STEP_ASK) {
        send_soon(loop, job);
        return;
    }
    TAILQ_INSERT_TAIL(&loop->due, job, link);
    if (!loop->processing)
        ring(loop);
}

static void collect_answers(idem_loop *loop)
{
    size_t count = OPS_PER_BLOCKING_CALL;
    while (loop->line && count == OPS_PER_BLOCKING_CALL) {
        idem_op *answered[OPS_PER_BLOCKING_CALL];
        count = loop->bus->methods.collect(loop->line->connection, answered, OPS_PER_BLOCKING_CALL);
        for (size_t i = 0; i < count; i++) {
            idem_job *const job = IDEM_HOLDER(answered[i], idem_job, ticket.op);
            idem_job_answered(job);
            TAILQ_INSERT_TAIL(&loop->due, job, link);
        }
    }
}

static void retry_waiting(idem_loop *loop)
{
    const int64_t now_ms = TAILQ_EMPTY(&loop->waiting) ? 0 : idem_now_ms();
    bool any = false;
    for (idem_job *job = TAILQ_FIRST(&loop->waiting), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->due_ms > now_ms && !job->waiter.woken)
            continue;
        idem_waiters_leave(&loop->bus->waiters, &job->waiter);
        idem_ticket_retry(&job->ticket);
        TAILQ_REMOVE(&loop->waiting, job, link);
        TAILQ_INSERT_TAIL(&loop->due, job, link);
        any = true;
    }
    /* A waiter may have been rung for just before it left. */
    if (any)
        idem_mailbox_receive(&loop->mailbox, &loop->due, true);
}

static void take_step(idem_loop *loop, idem_job *job)
{
    if (job->ticket.step == IDEM_STEP_WAIT)
        job->due_ms = idem_job_next_try_ms(job);

    if (job->ticket.step == IDEM_STEP_WAIT) {
        idem_waiters_join(&loop->bus->waiters, &job->waiter, &job->ticket.op.id, loop->mailbox.fd);
        TAILQ_INSERT_TAIL(&loop->waiting, job, link);
    } else if (job->ticket.step == IDEM_STEP_ASK) {
        send_soon(loop, job);
    } else {
        job->ready(job);
        if (idem_rough_now_ms() - loop->unsent_since_ms > IDEM_UNRECORDED_MS_MAX)
            send_unsent(loop);
    }
}

void idem_loop_process(idem_loop *loop)
{
    if (loop->processing)
        return;
    loop->processing = true;
    idem_mailbox_receive(&loop->mailbox, &loop->due, false);
    collect_answers(loop);
    retry_waiting(loop);

    for (int pass = 0; pass < PASSES_PER_PROCESS && !TAILQ_EMPTY(&loop->due); pass++) {
        idem_job_queue now = TAILQ_HEAD_INITIALIZER(now);
        TAILQ_CONCAT(&now, &loop->due, link);
        for (idem_job *job = TAILQ_FIRST(&now), *next; job; job = next) {
            next = TAILQ_NEXT(job, link);
            take_step(loop, job);
        }
        if (TAILQ_EMPTY(&loop->due) || loop->bus->methods.immediate)
            send_unsent(loop);
    }
    send_unsent(loop);
    if (!TAILQ_EMPTY(&loop->due))
        ring(loop);
    loop->processing = false;
}

int idem_loop_timeout_ms(const idem_loop *loop)
{
    if (!TAILQ_EMPTY(&loop->due))
        return 0;
    int timeout_ms = loop->line ? loop->bus->methods.patience_ms(loop->line->connection) : -1;
    const int64_t now_ms = TAILQ_EMPTY(&loop->waiting) ? 0 : idem_now_ms();
    const idem_job *job;
    TAILQ_FOREACH (job, &loop->waiting, link) {
        const int left_ms = job->waiter.woken ? 0 : (int)idem_max(0, job->due_ms - now_ms);
        if (timeout_ms < 0 || left_ms < timeout_ms)
            timeout_ms = left_ms;
    }
    return timeout_ms;
}

static bool watch(const idem_loop *loop, int fd)
{
    return epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){ .events = EPOLLIN }) == 0;
}

static bool acquire_resources(idem_loop *loop)
{
    const idem_store_methods *const methods = &loop->bus->methods;
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (!idem_mailbox_open(&loop->mailbox) || loop->epoll_fd < 0 || !watch(loop, loop->mailbox.fd))
        return false;
    if (methods->begin && !idem_worker_start(&loop->errand_worker, run_errand, &loop->mailbox))
        return false;
    if (!methods->submit)
        return methods->immediate ||
               idem_worker_start(&loop->store_worker, ask_blocking, &loop->mailbox);
    loop->line = idem_pool_borrow(&loop->own_pool, NULL);
    return loop->line && watch(loop, methods->descriptor(loop->line->connection));
}

idem_status idem_loop_open(idem_loop **loop, idem_bus *bus, const idem_loop_options *options,
                           idem_error *error)
{
    if (loop)
        *loop = NULL;
    idem_error_clear(error);
    if (!loop || !bus)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the loop or the bus is NULL");
    idem_loop_options settings;
    const idem_status status =
        idem_options_read(&settings, sizeof settings, options, "idem_loop_options", error);
    if (status != IDEM_OK)
        return status;

    idem_loop *const opened = calloc(1, sizeof *opened);
    if (!opened)
        return idem_error_no_memory(error);
    opened->bus = bus;
    opened->max_in_flight = settings.max_in_flight ? settings.max_in_flight : DEFAULT_MAX_IN_FLIGHT;
    TAILQ_INIT(&opened->due);
    TAILQ_INIT(&opened->unsent);
    TAILQ_INIT(&opened->waiting);
    idem_bus_init_pool(bus, &opened->own_pool, 1);

    if (!acquire_resources(opened)) {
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
        poll(&(struct pollfd){ .fd = loop->epoll_fd, .events = POLLIN }, 1,
             idem_loop_timeout_ms(loop));
        idem_loop_process(loop);
    }
    idem_worker_stop(&loop->store_worker);
    idem_worker_stop(&loop->errand_worker);
    if (loop->line)
        idem_pool_give_back(&loop->own_pool, loop->line);
    idem_pool_destroy(&loop->own_pool);
    idem_mailbox_close(&loop->mailbox);
    if (loop->epoll_fd >= 0)
        close(loop->epoll_fd);
    free(loop);
}
