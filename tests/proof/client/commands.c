/* Commands: blocking, in batches, through a loop, and from inside any handler. */
#include "media.h"
#include "order.idem.h"
#include "support/process.h"

#include <idem/events.h>
#include <idem/records.h>

#include <stdlib.h>
#include <string.h>

enum { LARGE_TEXT_EVERY = 199, SMALL_TEXT_MAX = 40, DEPTH_MAX = 3, NESTED_BATCH = 2 };

static size_t text_length(const client *user, uint32_t run)
{
    return run % LARGE_TEXT_EVERY == 0 ? user->text_max : run % SMALL_TEXT_MAX;
}

static char letter(uint32_t run, size_t at)
{
    return (char)('a' + (run + at) % 26);
}

static void write_receipt(const dispatch *self)
{
    const uint32_t run = self->trail.run;
    char *const text = idem_alloc(self->call, text_length(self->user, run) + 1);
    REQUIRE(text);
    for (size_t i = 0; i < text_length(self->user, run); i++)
        text[i] = letter(run, i);
    *self->draft = (receipt){ .run = run, .text = text };
}

static uint32_t outcome_of(const dispatch *self, const idem_reply *reply)
{
    const receipt *const result = self->result;
    if (reply->status != IDEM_OK && (result->run || result->text))
        return UINT32_MAX;
    if (reply->status != IDEM_OK)
        return reply->status == IDEM_ERR_REJECTED ? (uint32_t)reply->error.code : 0;
    if (!result->text || strlen(result->text) != text_length(self->user, result->run))
        return UINT32_MAX;
    for (size_t i = 0; result->text[i]; i++)
        if (result->text[i] != letter(result->run, i))
            return UINT32_MAX;
    return result->run;
}

static idem_status conclude(dispatch *self)
{
    /* A helper's idem_fail(), which the handler ignores, says nothing of what it goes on to do. */
    if (dice_chance(&self->dice, self->user->mishaps))
        idem_fail(self->call, 0, "a helper failed");
    const idem_status nested = nest_commands(self);
    if (nested != IDEM_OK && dice_chance(&self->dice, 300)) {
        dispatch_ran(self, ENDING_STRAY);
        return nested;
    }

    const ending how = pick_ending(&self->dice, self->user->mishaps);
    dispatch_ran(self, how);
    if (how == ENDING_REJECTION)
        return idem_reject(self->call, (int)self->trail.run, "rejected");
    if (how == ENDING_FAILURE)
        return idem_fail(self->call, 0, "failed");
    if (how == ENDING_ABANDON)
        return idem_abandon(self->call, 0, "cannot tell");
    if (self->draft)
        write_receipt(self);
    return IDEM_OK;
}

static void finish_call(dispatch *self)
{
    idem_finish(self->call, conclude(self));
}

idem_status handle_call(dispatch *self, idem_call *call, receipt *draft)
{
    /* A transactional event handler's attempt counts crashes that its record knows nothing of. */
    const bool counts_marks = self->asked.transactional && idem_call_message(call);
    dispatch_run(self, call, counts_marks ? 1 : idem_attempt(call));
    self->draft = draft;
    if (!dispatch_will_defer(self))
        return conclude(self);
    const idem_status deferred = idem_defer(call);
    dispatch_defer(self, finish_call);
    return deferred;
}

idem_status place_order(idem_call *call, const order *placed, receipt *result)
{
    return handle_call(placed->dispatch, call, result);
}

/* Kinds share a stored name, as a handler does across a deploy that changes its annotations. */
static idem_command command_for(const request *kind)
{
    idem_command command = idem_command_order;
    command.rerun = kind->rerun;
    command.transactional = kind->transactional;
    return command;
}

static order begin(dispatch *self, const receipt *result)
{
    dispatch_begin(self);
    self->result = result;
    return (order){ .key = self->key, .payload = self->asked.payload, .dispatch = self };
}

static void end(dispatch *self, const idem_reply *reply)
{
    dispatch_reply(self, reply->status, outcome_of(self, reply), reply->replayed, reply->recorded);
}

static void block_on(dispatch *self, idem_bus *bus, idem_reply *reply)
{
    const idem_command command = command_for(&self->asked);
    receipt result;
    const order placed = begin(self, &result);
    idem_dispatch(bus, &command, &placed, &result, reply);
    end(self, reply);
}

static void send_batch(idem_bus *bus, dispatch *group, size_t count)
{
    const idem_command command = command_for(&group->asked);
    order orders[GROUP_MAX] = { 0 };
    receipt results[GROUP_MAX];
    idem_reply *const replies = calloc(count, sizeof *replies);
    REQUIRE(replies);
    for (size_t i = 0; i < count; i++)
        orders[i] = begin(&group[i], &results[i]);
    idem_dispatch_many(bus, &command, orders, count, results, replies);
    for (size_t i = 0; i < count; i++) {
        end(&group[i], &replies[i]);
        idem_reply_free(&replies[i]);
    }
    free(replies);
}

idem_status nest_commands(dispatch *parent)
{
    client *const user = parent->user;
    dice *const luck = &parent->dice;
    idem_bus *const bus = parent->call ? idem_call_bus(parent->call) : user->bus;
    idem_status status = IDEM_OK;
    while (parent->depth < DEPTH_MAX && dice_chance(luck, user->nestings)) {
        request kind = client_pick_kind(user, luck, MEDIUM_COMMAND);
        kind.parent = parent->trail.run;
        dispatch children[NESTED_BATCH];
        const size_t count = dice_chance(luck, 150) ? NESTED_BATCH : 1;
        for (size_t i = 0; i < count; i++) {
            children[i] = dispatch_of_kind(user, luck, kind);
            children[i].depth = parent->depth + 1;
        }

        idem_reply own = IDEM_REPLY_INIT;
        if (count > 1)
            send_batch(bus, children, count);
        else
            block_on(children, bus,
                     parent->call && dice_chance(luck, 500) ? idem_call_reply(parent->call) : &own);
        idem_reply_free(&own);
        for (size_t i = 0; i < count; i++)
            dispatch_join(&children[i]);
        status = children->status;
    }
    return status;
}

static void on_reply(void *context, idem_reply *reply)
{
    dispatch *const self = context;
    end(self, reply);
    idem_reply_free(reply);
    self->user->in_flight--;
}

static void submit_all(client *user, dispatch *group, size_t count)
{
    const idem_command command = command_for(&group->asked);
    order orders[GROUP_MAX];
    receipt results[GROUP_MAX];
    idem_reply replies[GROUP_MAX];
    for (size_t i = 0; i < count; i++) {
        replies[i] = (idem_reply)IDEM_REPLY_INIT;
        orders[i] = begin(&group[i], &results[i]);
        group[i].on_loop = !command.transactional;
        REQUIRE(idem_submit(client_enter_loop(user), &command, &orders[i], &results[i], &replies[i],
                            on_reply, &group[i]) == IDEM_OK);
        client_submitted(user);
    }
    while (user->in_flight > 0)
        client_turn_loop(user, true);
}

void send_commands(client *user, way how, dispatch *group, size_t count)
{
    if (how == WAY_BATCH) {
        send_batch(user->bus, group, count);
    } else if (how == WAY_LOOP) {
        submit_all(user, group, count);
    } else {
        idem_reply reply = IDEM_REPLY_INIT;
        for (size_t i = 0; i < count; i++)
            block_on(&group[i], user->bus, &reply);
        idem_reply_free(&reply);
    }
}

void client_forget(client *user, uint32_t key)
{
    idem_reply reply = IDEM_REPLY_INIT;
    char text[KEY_SIZE];
    write_key(text, key, false);
    if (order_forget(user->bus, &(const order){ .key = text }, &reply) == IDEM_ERR_NOT_ABANDONED)
        idem_record_forget(user->bus, &reply.id, true, NULL);
    idem_reply_free(&reply);
}
