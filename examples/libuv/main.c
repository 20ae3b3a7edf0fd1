/* Refunds on a libuv loop: each is submitted twice, and its handler waits without blocking. */
#include "refunds.idem.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <uv.h>

enum { ORDERS = 3, REQUESTS = 2 * ORDERS };

/* A command, its result and its reply must last until the callback. */
typedef struct request {
    refund_order cmd;
    refund result;
    idem_reply reply;
} request;

static idem_loop *loop;
static uv_poll_t readable;
static uv_timer_t timeout;
static uv_prepare_t before_waiting;
static int unanswered;
static int failures;

/* The handler. A timer stands in for a call to a payment provider. */

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void on_provider_answer(uv_timer_t *timer)
{
    idem_finish(timer->data, IDEM_OK);
    uv_close((uv_handle_t *)timer, free_handle);
}

idem_status start_refund(idem_call *call, const refund_order *cmd, refund *result)
{
    uv_timer_t *const timer = malloc(sizeof *timer);
    if (!timer)
        return idem_fail(call, 503, "out of memory");
    result->refunded = cmd->amount;
    uv_timer_init(uv_default_loop(), timer);
    timer->data = call;
    uv_timer_start(timer, on_provider_answer, 20, 0);
    return idem_defer(call);
}

/* Joining the two loops: watch one descriptor, and honour one timeout. */

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)handle, (void)status, (void)events;
    idem_loop_process(loop);
}

static void on_timeout(uv_timer_t *handle)
{
    (void)handle;
    idem_loop_process(loop);
}

static void set_timeout(uv_prepare_t *handle)
{
    (void)handle;
    const int ms = idem_loop_timeout_ms(loop);
    if (ms < 0)
        uv_timer_stop(&timeout);
    else
        uv_timer_start(&timeout, on_timeout, (uint64_t)ms, 0);
}

static void attach(uv_loop_t *uv)
{
    uv_poll_init(uv, &readable, idem_loop_fd(loop));
    uv_poll_start(&readable, UV_READABLE, on_readable);
    uv_timer_init(uv, &timeout);
    uv_prepare_init(uv, &before_waiting);
    uv_prepare_start(&before_waiting, set_timeout);
}

static void detach(void)
{
    uv_close((uv_handle_t *)&readable, NULL);
    uv_close((uv_handle_t *)&timeout, NULL);
    uv_close((uv_handle_t *)&before_waiting, NULL);
}

/* The program. */

static void on_done(void *context, idem_reply *reply)
{
    const request *const done = context;
    if (reply->status == IDEM_OK)
        printf("order %" PRIu64 ": %s %" PRId64 "\n", done->cmd.order,
               reply->replayed ? "already refunded" : "refunded", done->result.refunded);
    else
        printf("order %" PRIu64 ": %s\n", done->cmd.order, reply->error.message);
    failures += reply->status != IDEM_OK;
    idem_reply_free(reply);
    if (--unanswered == 0)
        detach();
}

int main(int argc, char **argv)
{
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.wait_ms = 5000;
    idem_bus *bus;
    idem_error error;
    if (idem_bus_open(&bus, argc > 1 ? argv[1] : "memory:", &options, &error) != IDEM_OK ||
        idem_loop_open(&loop, bus, NULL, &error) != IDEM_OK) {
        fprintf(stderr, "%s\n", error.message);
        idem_bus_close(bus);
        return 1;
    }
    attach(uv_default_loop());

    request requests[REQUESTS];
    const uint64_t first_order = (uint64_t)time(NULL) * ORDERS;
    unanswered = REQUESTS;
    for (uint64_t i = 0; i < REQUESTS; i++) {
        request *const next = &requests[i];
        *next = (request){ .cmd = { first_order + i % ORDERS, 1500 }, .reply = IDEM_REPLY_INIT };
        if (refund_order_submit(loop, &next->cmd, &next->result, &next->reply, on_done, next) !=
            IDEM_OK)
            on_done(next, &next->reply);
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);

    failures += idem_bus_count(bus, IDEM_NOTICE_STARTED) > ORDERS;
    idem_loop_close(loop);
    idem_bus_close(bus);
    uv_loop_close(uv_default_loop());
    return failures > 0;
}
