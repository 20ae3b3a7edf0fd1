#include "dispatch.h"

#include "../witness.h"
#include "codec/identity.h"
#include "support/process.h"

#include <idem/events.h>

#include <poll.h>

void write_key(char text[KEY_SIZE], uint32_t key, bool capitals)
{
    if (key % 5 != 1)
        snprintf(text, KEY_SIZE, "%u", key);
    else
        snprintf(text, KEY_SIZE, "%08u-0000-4000-8000-00000000%s", key % 100000000,
                 capitals ? "CAFE" : "cafe");
}

static idem_digest id_of_text(medium by, const char *key)
{
    static const idem_address addresses[MEDIA] = {
        [MEDIUM_COMMAND] = { .kind = IDEM_RECORD_OF_COMMAND, .name = "order" },
        [MEDIUM_HTTP] = { .kind = IDEM_RECORD_OF_HTTP, .name = ROUTE, .scope_count = 1 },
        [MEDIUM_EVENT] = { .kind = IDEM_RECORD_OF_EVENT, .name = EVENT_HANDLER },
    };
    const idem_bytes parts[] = { idem_text("*"), idem_text(key) };
    idem_address address = addresses[by];
    address.name_space = "";
    address.scopes = &parts[0];
    address.keys = &parts[1];
    address.key_count = 1;
    return idem_record_id(&address);
}

idem_digest record_id_of(medium by, uint32_t key)
{
    char text[KEY_SIZE];
    write_key(text, key, false);
    return id_of_text(by, text);
}

ending pick_ending(dice *from, uint32_t mishaps)
{
    static const ending endings[] = { ENDING_REJECTION, ENDING_FAILURE, ENDING_FAILURE,
                                      ENDING_ABANDON };
    return dice_chance(from, mishaps) ? endings[dice_below(from, 4)] : ENDING_RESULT;
}

request client_pick_kind(const client *user, dice *luck, medium by)
{
    request kind = { .medium = by, .rerun = dice_chance(luck, user->reruns) };
    kind.transactional = by != MEDIUM_HTTP && dice_chance(luck, user->transactions);
    kind.rerun &= !(by == MEDIUM_EVENT && kind.transactional);
    return kind;
}

dispatch dispatch_of(client *user, dice *luck, request asked)
{
    asked.ttl_ms = user->ttl_ms;
    asked.lease_ms = user->lease_ms;
    return (dispatch){
        .user = user,
        .dice = { dice_next(luck) },
        .asked = asked,
        .status = IDEM_ERR_STORE,
    };
}

dispatch dispatch_of_kind(client *user, dice *luck, request kind)
{
    kind.key = user->pick_key(luck, &kind);
    kind.payload = dice_chance(luck, user->other_payloads);
    return dispatch_of(user, luck, kind);
}

void dispatch_begin(dispatch *self)
{
    write_key(self->key, self->asked.key, dice_chance(&self->dice, 500));
    const idem_digest id = record_id_of(self->asked.medium, self->asked.key);
    const idem_digest former_id = id_of_text(self->asked.medium, self->key);
    witness_name(&id, self->asked.key);
    witness_name(&former_id, self->asked.key);
    self->trail.call =
        history_add(self->user->log, (event){ .kind = EVENT_CALL, .request = self->asked });
}

void dispatch_reply(dispatch *self, idem_status status, uint32_t outcome, bool replayed,
                    bool recorded)
{
    self->status = status;
    history_add(self->user->log, (event){
                                     .kind = EVENT_REPLY,
                                     .call = self->trail.call,
                                     .run = outcome,
                                     .reply = { status, replayed, recorded },
                                 });
}

void dispatch_join(dispatch *self)
{
    if (self->has_finisher)
        REQUIRE(pthread_join(self->finisher, NULL) == 0);
    self->has_finisher = false;
}

void dispatch_run(dispatch *self, idem_call *call, uint32_t attempt)
{
    const client *const user = self->user;
    const void *const via =
        self->asked.transactional ? (const void *)idem_call_transaction(call) : user->store;
    self->call = call;
    self->trail.run =
        history_add(user->log, (event){
                                   .kind = EVENT_RUN,
                                   .call = self->trail.call,
                                   .claim = witness_use(self->asked.key, attempt, via),
                                   .attempt = attempt,
                               });
    if (user->on_run)
        user->on_run(call, &self->asked, &self->trail);
    dispatch_join(self); /* an earlier run's thread */

    /* Mostly a little slow, now and then for longer than a lease. */
    if (dice_chance(&self->dice, user->slow_handlers))
        test_sleep_ms(1 + (user->slow_ms_max >> dice_below(&self->dice, 12)));
}

void dispatch_ran(dispatch *self, ending how)
{
    const trail by = self->trail;
    history_add(self->user->log,
                (event){ .kind = EVENT_RAN, .call = by.call, .run = by.run, .ending = how });
}

bool dispatch_will_defer(dispatch *self)
{
    return dice_chance(&self->dice, self->user->handoffs + (self->on_loop ? 200 : 0));
}

static void *finish_on_thread(void *argument)
{
    dispatch *const self = argument;
    self->finish(self);
    return NULL;
}

void dispatch_defer(dispatch *self, void (*finish)(dispatch *deferred))
{
    client *const user = self->user;
    self->finish = finish;
    if (self->on_loop && dice_below(&self->dice, user->handoffs + 200) < 200) {
        self->next_deferred = user->deferred;
        user->deferred = self;
        return;
    }
    self->has_finisher = true;
    REQUIRE(pthread_create(&self->finisher, NULL, finish_on_thread, self) == 0);
}

void client_turn_loop(client *user, bool may_wait)
{
    dispatch *const due = user->deferred;
    if (due) {
        user->deferred = due->next_deferred;
        due->finish(due);
    }
    const bool waits = may_wait && user->in_flight > 0 && !user->deferred;
    poll(&(struct pollfd){ .fd = idem_loop_fd(user->loop), .events = POLLIN }, 1,
         waits ? idem_loop_timeout_ms(user->loop) : 0);
    idem_loop_process(user->loop);
}

idem_loop *client_enter_loop(client *user)
{
    if (!user->loop)
        REQUIRE(idem_loop_open(&user->loop, user->bus, NULL, NULL) == IDEM_OK);
    user->in_flight++;
    return user->loop;
}

void client_submitted(client *user)
{
    if (dice_chance(&user->dice, 100))
        client_turn_loop(user, false);
}
