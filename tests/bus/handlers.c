#include "handlers.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

shared_state *shared;

__attribute__((constructor)) static void set_up(void)
{
    shared = test_shared_memory(sizeof *shared);
}

void count_down(void *unanswered, idem_reply *ending)
{
    (void)ending;
    --*(int *)unanswered;
}

void run_loop_until_zero(idem_loop *loop, const int *count)
{
    while (*count > 0) {
        int timeout_ms = idem_loop_timeout_ms(loop);
        struct pollfd watched = { .fd = idem_loop_fd(loop), .events = POLLIN };
        int ready = poll(&watched, 1, timeout_ms < 0 ? 30000 : timeout_ms);
        REQUIRE(ready != 0 || timeout_ms >= 0);
        idem_loop_process(loop);
    }
}

static idem_status run(idem_call *call, int64_t amount, const char *note, behaviour *then,
                       receipt *result)
{
    REQUIRE(result->run == 0 && result->note == NULL);
    *result = (receipt){
        .run = (uint64_t)++shared->runs,
        .attempt = idem_attempt(call),
        .amount = amount,
        .note = note,
        .scratch = 1,
    };
    snprintf(result->id, sizeof result->id, "run-%d", (int)result->run);
    return then ? then(call, result) : IDEM_OK;
}

idem_status on_charge(idem_call *call, const charge *cmd, receipt *result)
{
    return run(call, cmd->amount, cmd->note, cmd->then, result);
}

idem_status on_refund(idem_call *call, const refund *cmd, receipt *result)
{
    return run(call, cmd->amount, cmd->note, cmd->then, result);
}

idem_status on_top_up(idem_call *call, const top_up *cmd, receipt *result)
{
    return run(call, cmd->amount, cmd->header, NULL, result);
}

idem_status on_audit(idem_call *call, const audit *cmd, receipt *result)
{
    return run(call, 0, cmd->note, cmd->then, result);
}

idem_status on_ship(idem_call *call, const ship *cmd)
{
    return run(call, 0, cmd->tenant, NULL, &(receipt){ 0 });
}

idem_status on_ping(idem_call *call, const ping *cmd)
{
    return run(call, 0, cmd->header, NULL, &(receipt){ 0 });
}

idem_status on_post_entry(idem_call *call, const post_entry *cmd)
{
    return run(call, 0, cmd->key, cmd->then, &(receipt){ 0 });
}

const char *top_up_idempotency_key(const top_up *cmd, idem_call *call)
{
    return cmd->header ? idem_format(call, "%s", cmd->header) : NULL;
}

const char *ping_idempotency_key(const ping *cmd)
{
    return cmd->header;
}

idem_status reject(idem_call *call, receipt *result)
{
    return idem_reject(call, 402, "declined in run %d", (int)result->run);
}

idem_status fail(idem_call *call, receipt *result)
{
    return idem_fail(call, 503, "provider down in run %d", (int)result->run);
}

idem_status abandon(idem_call *call, receipt *result)
{
    return idem_abandon(call, 504, "provider timed out in run %d", (int)result->run);
}

idem_status hold(idem_call *call, receipt *result)
{
    (void)call, (void)result;
    shared->held++;
    AWAIT(shared->let_go);
    return IDEM_OK;
}

idem_status hold_then_fail(idem_call *call, receipt *result)
{
    hold(call, result);
    return fail(call, result);
}

idem_status die(idem_call *call, receipt *result)
{
    (void)call, (void)result;
    raise(SIGKILL);
    abort();
}
