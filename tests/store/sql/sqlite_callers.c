#include "sqlite_callers.h"

#include <stdio.h>

idem_sqlite_store *store;
_Thread_local jmp_buf way_out;

static void *dispatch(void *context)
{
    caller *const self = context;
    if (!self->sql)
        plain_dispatch(bus, &(plain){ self->key, self->then }, &(receipt){ 0 }, &self->reply);
    else if (setjmp(way_out) == 0)
        script_dispatch(bus, &(script){ self->key, self->sql, self->then }, &(receipt){ 0 },
                        &self->reply);
    self->returned = true;
    return NULL;
}

void start(caller *self, const char *key, const char *sql, script_ending *then)
{
    *self = (caller){ .sql = sql, .then = then, .reply = IDEM_REPLY_INIT };
    snprintf(self->key, sizeof self->key, "%s", key);
    REQUIRE(pthread_create(&self->thread, NULL, dispatch, self) == 0);
}

idem_status finish(caller *self)
{
    pthread_join(self->thread, NULL);
    reply.recorded = self->reply.recorded;
    reply.replayed = self->reply.replayed;
    reply.error = self->reply.error;
    const idem_status status = self->reply.status;
    idem_reply_free(&self->reply);
    return status;
}

idem_status find_store(idem_call *call)
{
    store = (idem_sqlite_store *)idem_call_transaction(call)->store;
    return IDEM_OK;
}

void await_held_keys(size_t count, const caller *early)
{
    for (size_t held = 0; held < count && !early->returned; test_sleep_ms(1)) {
        pthread_mutex_lock(&store->lock);
        held = store->keys.count;
        pthread_mutex_unlock(&store->lock);
    }
}

database_session *take_write_lock(void)
{
    database_session *const session = database_open();
    REQUIRE(database_run_on(session, "BEGIN IMMEDIATE"));
    return session;
}

long long count(int value)
{
    return database_run(text_of("SELECT count(*) FROM effects WHERE n = %d", value));
}

atomic_bool released;

idem_status hold(idem_call *call)
{
    (void)call;
    while (!released)
        test_sleep_ms(1);
    return IDEM_OK;
}
