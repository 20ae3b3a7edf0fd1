#include "client.h"

#include "base/common.h"
#include "bus/bus.h"
#include "bus/call.h"
#include "order.idem.h"
#include "support/process.h"

#include <poll.h>
#include <stdlib.h>

enum { ORDERS_MAX = 160, LARGE_TEXT_EVERY = 199, SMALL_TEXT_MAX = 40 };

/* One dispatch. It has dice of its own, since its handler may run on another thread. */
typedef struct errand {
    trail trail;
    client *user;
    dice dice;
    request asked;
    bool may_defer;
    idem_call *call;
    receipt *draft;
    struct errand *next_deferred;
    const receipt *result;
} errand;

const trail *trail_of(idem_op *op)
{
    const order *const placed = idem_call_payload(IDEM_HOLDER(op, idem_call, job.ticket.op));
    return &placed->errand->trail;
}

idem_digest record_id_of(uint32_t key)
{
    idem_arena scratch = { 0 };
    idem_identity identity;
    REQUIRE(idem_identify(&idem_command_order, &(const order){ .key = key }, "", NULL, &scratch,
                          &identity, NULL) == IDEM_OK);
    idem_arena_free(&scratch);
    return identity.id;
}

idem_ending pick_ending(dice *from, uint32_t mishaps)
{
    static const idem_ending endings[] = { IDEM_ENDING_REJECTION, IDEM_ENDING_FAILURE,
                                           IDEM_ENDING_FAILURE, IDEM_ENDING_UNKNOWN };
    return dice_chance(from, mishaps) ? endings[dice_below(from, 4)] : IDEM_ENDING_RESULT;
}

static size_t text_length(const client *user, uint32_t run)
{
    return run % LARGE_TEXT_EVERY == 0 ? user->text_max : run % SMALL_TEXT_MAX;
}

static char letter(uint32_t run, size_t at)
{
    return (char)('a' + (run + at) % 26);
}

static idem_status conclude(errand *task)
{
    const client *const user = task->user;
    const uint32_t run = task->trail.run;
    idem_ending ending = pick_ending(&task->dice, user->mishaps);
    if (ending == IDEM_ENDING_UNKNOWN && user->only_reruns_abandon && !task->asked.rerun)
        ending = IDEM_ENDING_FAILURE;
    history_add(
        user->log,
        (event){ .kind = EVENT_RAN, .call = task->trail.call, .run = run, .ending = ending });
    if (ending == IDEM_ENDING_REJECTION)
        return idem_reject(task->call, (int)run, "rejected");
    if (ending == IDEM_ENDING_FAILURE)
        return idem_fail(task->call, 0, "failed");
    if (ending == IDEM_ENDING_UNKNOWN)
        return idem_abandon(task->call, 0, "cannot tell");

    char *const text = idem_alloc(task->call, text_length(user, run) + 1);
    REQUIRE(text);
    for (size_t i = 0; i < text_length(user, run); i++)
        text[i] = letter(run, i);
    *task->draft = (receipt){ .run = run, .text = text };
    return IDEM_OK;
}

idem_status place_order(idem_call *call, const order *placed, receipt *result)
{
    errand *const task = placed->errand;
    client *const user = task->user;
    task->call = call;
    task->draft = result;
    task->trail.run = history_add(
        user->log,
        (event){ .kind = EVENT_RUN, .call = task->trail.call, .attempt = idem_attempt(call) });
    if (user->on_run)
        user->on_run(call, &task->asked, &task->trail);

    /* Mostly a little slow, now and then for longer than a lease. */
    if (dice_chance(&task->dice, user->slow_handlers))
        test_sleep_ms(1 + (user->slow_ms_max >> dice_below(&task->dice, 12)));
    if (!task->may_defer || !dice_chance(&task->dice, 200))
        return conclude(task);
    task->next_deferred = user->deferred;
    user->deferred = task;
    return idem_defer(call);
}

/* The run whose outcome the caller has: 0 for none, UINT32_MAX for a damaged one. */
static uint32_t outcome_of(const errand *task, const idem_reply *reply)
{
    const receipt *const result = task->result;
    if (reply->status != IDEM_OK && (result->run || result->text))
        return UINT32_MAX;
    if (reply->status != IDEM_OK)
        return reply->status == IDEM_ERR_REJECTED ? (uint32_t)reply->error.code : 0;
    if (!result->text || strlen(result->text) != text_length(task->user, result->run))
        return UINT32_MAX;
    for (size_t i = 0; result->text[i]; i++)
        if (result->text[i] != letter(result->run, i))
            return UINT32_MAX;
    return result->run;
}

static void end(const errand *task, const idem_reply *reply)
{
    history_add(task->user->log, (event){
                                     .kind = EVENT_REPLY,
                                     .call = task->trail.call,
                                     .run = outcome_of(task, reply),
                                     .reply = { reply->status, reply->replayed, reply->recorded },
                                 });
}

static order begin(client *user, request asked, const receipt *result, errand *task)
{
    asked.ttl_ms = (uint32_t)user->bus->options.ttl_s * 1000;
    asked.lease_ms = (uint32_t)user->bus->options.lease_ms;
    *task = (errand){
        .trail.call = history_add(user->log, (event){ .kind = EVENT_CALL, .request = asked }),
        .user = user,
        .dice = { dice_next(&user->dice) },
        .asked = asked,
        .result = result,
    };
    return (order){ .key = asked.key, .payload = asked.payload, .errand = task };
}

static order begin_any(client *user, request kind, const receipt *result, errand *task)
{
    kind.key = user->pick_key(user, &kind);
    kind.payload = dice_chance(&user->dice, user->other_payloads);
    return begin(user, kind, result, task);
}

/* Kinds share a stored name, as a handler does across a deploy that changes its annotations. */
static idem_command command_for(const request *kind)
{
    idem_command command = idem_command_order;
    command.rerun = kind->rerun;
    command.transactional = kind->transactional;
    return command;
}

static void on_reply(void *context, idem_reply *reply)
{
    const errand *const task = context;
    end(task, reply);
    task->user->in_flight--;
}

static void turn_loop(client *user, bool may_wait)
{
    const int timeout_ms = idem_loop_timeout_ms(user->loop);
    errand *const due = user->deferred;
    if (due) {
        user->deferred = due->next_deferred;
        idem_finish(due->call, conclude(due));
    }
    poll(&(struct pollfd){ .fd = idem_loop_fd(user->loop), .events = POLLIN }, 1,
         may_wait ? timeout_ms : 0);
    idem_loop_process(user->loop);
}

size_t client_dispatch(client *user, way how, request kind, size_t count)
{
    const idem_command command = command_for(&kind);
    errand tasks[ORDERS_MAX];
    order orders[ORDERS_MAX];
    receipt results[ORDERS_MAX];
    idem_reply replies[ORDERS_MAX];
    REQUIRE(count <= ORDERS_MAX);
    if (how == WAY_LOOP && !user->loop)
        REQUIRE(idem_loop_open(&user->loop, user->bus, NULL, NULL) == IDEM_OK);

    for (size_t i = 0; i < count; i++) {
        replies[i] = (idem_reply)IDEM_REPLY_INIT;
        orders[i] = begin_any(user, kind, &results[i], &tasks[i]);
        if (how == WAY_BLOCKING) {
            idem_dispatch(user->bus, &command, &orders[i], &results[i], &replies[i]);
            end(&tasks[i], &replies[i]);
        } else if (how == WAY_LOOP) {
            tasks[i].may_defer = !kind.transactional;
            user->in_flight++;
            REQUIRE(idem_submit(user->loop, &command, &orders[i], &results[i], &replies[i],
                                on_reply, &tasks[i]) == IDEM_OK);
            if (dice_chance(&user->dice, 100))
                turn_loop(user, false);
        }
    }
    if (how == WAY_BATCH)
        idem_dispatch_many(user->bus, &command, orders, count, results, replies);
    while (user->in_flight > 0)
        turn_loop(user, true);

    size_t answered = 0;
    for (size_t i = 0; i < count; i++) {
        if (how == WAY_BATCH)
            end(&tasks[i], &replies[i]);
        if (user->note_retry && !outcome_of(&tasks[i], &replies[i]))
            user->note_retry(orders[i].key);
        answered += replies[i].status != IDEM_ERR_STORE;
        idem_reply_free(&replies[i]);
    }
    return answered;
}

idem_status client_ask(client *user, request asked)
{
    const idem_command command = command_for(&asked);
    errand task;
    receipt result = { 0 };
    idem_reply reply = IDEM_REPLY_INIT;
    const order placed = begin(user, asked, &result, &task);
    const idem_status status = idem_dispatch(user->bus, &command, &placed, &result, &reply);
    end(&task, &reply);
    idem_reply_free(&reply);
    return status;
}

void client_forget(client *user, uint32_t key)
{
    idem_reply reply = IDEM_REPLY_INIT;
    order_forget(user->bus, &(const order){ .key = key }, &reply);
    idem_reply_free(&reply);
}

void client_close(client *user)
{
    idem_loop_close(user->loop);
    user->loop = NULL;
}
