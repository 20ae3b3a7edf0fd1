#include "store/sql/postgresql/dial.h"

#include "base/clock.h"
#include "base/common.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHECK_EVERY_MS = 1000, STALL_POLL_MS = 50 };

/* Of several hosts' faults, the caller hears of the one that comes last here. */
typedef enum finding { STANDBY, FAULT, STALLED, FIT } finding;

/* Asking a server about itself */

enum { BACKEND, IN_RECOVERY, STRICT, SYNCHRONOUS, WAITING };

static const char describe_server[] =
    "SELECT pg_backend_pid(), pg_is_in_recovery(), "
    "current_setting('default_transaction_isolation') <> 'read committed' "
    "OR current_setting('default_transaction_read_only') = 'on', " IDEM_PG_IS_SYNCHRONOUS ", "
    "EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE wait_event = 'SyncRep' "
    "AND pg_get_userbyid(usesysid) = session_user AND query_start < now() - $1::interval)";

/* What a pooler sets for each client. NULL if there is more, which a reset would then take away. */
static const char describe_pooled_settings[] =
    "SELECT 'SELECT ' || coalesce(string_agg(format('set_config(%L, %L, false)', name, setting), "
    "', '), '') FROM pg_settings WHERE source = 'session' HAVING bool_and(name IN "
    "('application_name', 'client_encoding', 'DateStyle', 'IntervalStyle', 'TimeZone', "
    "'standard_conforming_strings')) IS NOT false";

/* The login itself asks, as a role that it has been set to may not see the login's sessions. */
static const PGresult *ask(idem_pg_connection *connection, const char *sql, const char *argument)
{
    if (!idem_pg_start_pipeline(connection))
        return NULL;
    idem_pg_queue_text(connection, "SELECT set_config('role', 'none', true)", NULL);
    const size_t result = idem_pg_queue_text(connection, sql, argument);
    return idem_pg_sync(connection) == IDEM_PG_OK ? connection->results[result] : NULL;
}

static finding refuse(idem_pg_connection *connection, finding kind, const char *message)
{
    idem_pg_fail(connection, message);
    return kind;
}

/*
 * A commit that waits for a standby keeps its session, even after its client has gone. So while
 * one has waited long, no new session adds another.
 */
static finding examine(idem_pg_connection *connection)
{
    idem_pg_store *const store = connection->store;
    const idem_sql_settings *const settings = &store->config.settings;
    if (PQserverVersion(connection->session) < 140000)
        return refuse(connection, FAULT, "the server must be of version 14 or later");
    char long_wait[32];
    snprintf(long_wait, sizeof long_wait, "%" PRIu64 " ms", settings->timeout_ms / 2);
    for (;; poll(NULL, 0, STALL_POLL_MS)) {
        const PGresult *const server = ask(connection, describe_server, long_wait);
        if (!server)
            return FAULT;
        const bool standby = idem_pg_is_true(server, IN_RECOVERY);
        if (standby && !settings->inspect)
            return refuse(connection, STANDBY, "the server is a standby");
        /* A pooler gives its clients numbers of its own. */
        connection->pooled =
            strtol(PQgetvalue(server, 0, BACKEND), NULL, 10) != PQbackendPID(connection->session);
        if (connection->source != IDEM_PG_DIRECT)
            store->strict = idem_pg_is_true(server, STRICT);
        store->synchronous = idem_pg_is_true(server, SYNCHRONOUS) && !standby && !settings->relaxed;
        connection->checked_ms = idem_rough_now_ms();
        if (settings->inspect || !store->synchronous || !idem_pg_is_true(server, WAITING))
            return FIT;
        if (idem_now_ms() + 2 * STALL_POLL_MS >= connection->deadline_ms)
            return refuse(connection, STALLED,
                          "earlier commits are still waiting for a synchronous standby");
    }
}

/* A server on Windows cannot watch for a client that has gone, and refuses to be asked to. */
static finding examine_shared(idem_pg_connection *connection)
{
    const finding found = examine(connection);
    if (found != FIT)
        return found;
    connection->store->watches = ask(
        connection, "SELECT set_config('client_connection_check_interval', '1000', true)", NULL);
    if (connection->source == IDEM_PG_POOLED && connection->pooled && connection->session) {
        const PGresult *const settings = ask(connection, describe_pooled_settings, NULL);
        if (settings && PQntuples(settings) > 0)
            connection->pooled_settings = strdup(PQgetvalue(settings, 0, 0));
    }
    return connection->session ? FIT : FAULT;
}

/* The URL's hosts */

static bool handshake(idem_pg_connection *connection)
{
    PGconn *const session = connection->session;
    idem_pg_take_notices(connection);
    for (PostgresPollingStatusType step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
         step = PQconnectPoll(session)) {
        if (PQstatus(session) == CONNECTION_BAD)
            return idem_pg_fail(connection, PQerrorMessage(session));
        if (!idem_pg_poll(connection, step == PGRES_POLLING_READING ? POLLIN : POLLOUT,
                          connection->deadline_ms))
            return false;
    }
    return true;
}

static finding open_session(idem_pg_connection *connection, bool direct, const char *target)
{
    const idem_pg_store *const store = connection->store;
    const idem_pg_config *const config = &store->config;
    const idem_pg_host *const host = &config->hosts[connection->host];
    /* The URL, which is `dbname`, overrides the parameters before it. */
    static const char *const keywords[] = {
        "fallback_application_name",
        "keepalives_idle",
        "keepalives_interval",
        "keepalives_count",
        "tcp_user_timeout",
        "dbname",
        "host",
        "hostaddr",
        "port",
        "options",
        "target_session_attrs",
        NULL,
    };
    const char *const options = direct ? config->direct_options[store->watches] : NULL;
    const char *const values[] = { "idem",     "15",        "5",        "3",
                                   "30000",    config->url, host->name, host->address,
                                   host->port, options,     target };
    idem_pg_set_session(connection, PQconnectStartParams(keywords, values, 1),
                        direct ? IDEM_PG_DIRECT : IDEM_PG_POOLED);
    if (!connection->session)
        return refuse(connection, FAULT, "out of memory");
    if (!handshake(connection))
        return FAULT;
    const finding found = direct ? examine(connection) : examine_shared(connection);
    if (found == FIT && direct && connection->pooled)
        return refuse(connection, FAULT, "a pooler has taken the server's place");
    return found;
}

/*
 * Poolers refuse the settings that a direct session starts with, so the first has none. They also
 * remember that a server was a standby, so libpq is asked for a primary only once it has found a
 * standby, behind a name that may have other addresses.
 */
static finding dial_host(idem_pg_connection *connection)
{
    idem_pg_store *const store = connection->store;
    const char *target = store->config.target;
    bool direct = store->direct, tried_direct = false;
    for (;;) {
        const finding found = open_session(connection, direct, target);
        const bool late = idem_now_ms() >= connection->deadline_ms;
        if (found == FIT)
            store->direct = !connection->pooled;
        if (target != store->config.target && found == FAULT && !late)
            return STANDBY;
        if (found == STANDBY && target == store->config.target) {
            target = "primary";
        } else if (direct ? found == FAULT && !late
                          : found == FIT && store->direct && !tried_direct) {
            tried_direct = true;
            direct = !direct;
        } else {
            return found;
        }
    }
}

/* libpq would wait for a hung host for ever, so each is given its share of the time in turn. */
static bool dial_hosts(idem_pg_connection *connection)
{
    idem_pg_store *const store = connection->store;
    const size_t count = store->config.host_count, first = store->first_to_try;
    const int64_t deadline_ms = connection->deadline_ms;
    finding best = STANDBY;
    idem_error cause = { 0 };
    for (size_t tried = 0; tried < count && best != FIT; tried++) {
        const int64_t now_ms = idem_now_ms();
        connection->deadline_ms = now_ms + (deadline_ms - now_ms) / (int64_t)(count - tried);
        connection->host = (first + tried) % count;
        const finding found = dial_host(connection);
        if (found >= best) {
            best = found;
            cause = connection->error;
        }
    }
    connection->deadline_ms = deadline_ms;
    connection->error = cause;
    if (best != FIT)
        return false;
    store->primary = connection->host;
    store->first_to_try = connection->host;
    return true;
}

/* The application's pool */

static finding examine_borrowed(idem_pg_connection *connection)
{
    idem_pg_store *const store = connection->store;
    PGconn *const session = connection->session;
    if (PQstatus(session) != CONNECTION_OK)
        return refuse(connection, FAULT, PQerrorMessage(session));
    if (PQtransactionStatus(session) != PQTRANS_IDLE ||
        PQpipelineStatus(session) != PQ_PIPELINE_OFF)
        return refuse(connection, FAULT, "the pool lent a connection that is still in use");
    idem_pg_take_notices(connection);

    /* To ask each time would cost a round trip. */
    const uint64_t losses = store->losses;
    const int64_t now_ms = idem_rough_now_ms();
    if (store->examined_after == losses && now_ms < store->examined_ms + CHECK_EVERY_MS)
        return FIT;
    const finding found = examine_shared(connection);
    if (found == FIT) {
        store->examined_after = losses;
        store->examined_ms = now_ms;
    }
    return found;
}

static bool borrow(idem_pg_connection *connection)
{
    const idem_postgresql_pool *const pool = &connection->store->pool;
    for (;;) {
        idem_error cause = { 0 };
        const int64_t left_ms = idem_max(connection->deadline_ms - idem_now_ms(), 1);
        idem_pg_set_session(connection, pool->borrow(pool->context, (uint64_t)left_ms, &cause),
                            IDEM_PG_BORROWED);
        if (!connection->session)
            return idem_pg_fail(connection, *cause.message ? cause.message
                                                           : "the pool has no connection to lend");
        if (examine_borrowed(connection) == FIT)
            return true;
        /* One that has died in the pool is gone by now, and the next may do. */
        if (connection->session || connection->dials_left-- <= 0 ||
            idem_now_ms() >= connection->deadline_ms)
            return false;
    }
}

static bool is_still_fit(idem_pg_connection *connection)
{
    const idem_pg_store *const store = connection->store;
    if (connection->disconnected || PQtransactionStatus(connection->session) != PQTRANS_IDLE ||
        connection->host != store->primary)
        return false;
    if (connection->source == IDEM_PG_BORROWED ||
        idem_rough_now_ms() < connection->checked_ms + CHECK_EVERY_MS)
        return true;
    if (connection->source == IDEM_PG_POOLED && store->direct)
        return false;
    return !store->config.needs_standby || examine(connection) == FIT;
}

bool idem_pg_dial(idem_pg_connection *connection)
{
    if (idem_now_ms() >= connection->deadline_ms)
        return idem_pg_fail(connection, "timed out");
    if (is_still_fit(connection))
        return true;
    idem_pg_close(connection);
    if (idem_now_ms() >= connection->deadline_ms)
        return false;
    connection->dials_left--;
    if (connection->store->pool.borrow ? borrow(connection) : dial_hosts(connection))
        return true;
    idem_pg_close(connection);
    return false;
}

bool idem_pg_is_unsafe(const idem_pg_connection *connection)
{
    return connection->source != IDEM_PG_JOINED && connection->store->config.needs_standby &&
           !connection->store->synchronous;
}
