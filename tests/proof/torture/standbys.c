#include "standbys.h"

#include <stdio.h>

static test_postgresql *standby_of(standbys *set)
{
    return &set->nodes[(set->primary + 1) % STANDBY_SLOTS];
}

static long long ask_primary(const standbys *set, const char *sql)
{
    PGconn *const session = test_postgresql_connect(set->nodes[set->primary].url);
    const long long answer = test_postgresql_run(session, sql);
    PQfinish(session);
    return answer;
}

void standbys_add(standbys *set)
{
    const test_postgresql *const primary = &set->nodes[set->primary];
    test_postgresql *const standby = standby_of(set);
    const int port = standby->port;
    *standby = test_postgresql_copy(primary);
    standby->port = port;
    set->relay = relay_start(primary->port);
    test_postgresql_follow(standby, set->relay->port);
    AWAIT(ask_primary(set, "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'"));
}

void standbys_start(standbys *set, bool synchronous)
{
    /* Only processes crash here, so nothing is lost by not syncing. */
    *set = (standbys){ .nodes[0] = test_postgresql_start(false) };
    for (size_t i = 1; i < STANDBY_SLOTS; i++)
        set->nodes[i].port = test_free_port();
    ask_primary(set, "CREATE TABLE ledger (run bigint)");
    test_postgresql_set(set->nodes, "wal_keep_size", "64MB");
    if (synchronous)
        test_postgresql_set(set->nodes, "synchronous_standby_names", "*");
    standbys_add(set);
    snprintf(set->url, sizeof set->url,
             "postgresql://postgres@127.0.0.1:%d,127.0.0.1:%d,127.0.0.1:%d/postgres%s",
             set->nodes[0].port, set->nodes[1].port, set->nodes[2].port,
             synchronous ? "" : "?allow_async_failover=true");
}

void standbys_stop(standbys *set)
{
    relay_stop(set->relay);
    test_postgresql_stop(standby_of(set));
    test_postgresql_stop(&set->nodes[set->primary]);
}

void standbys_promote(standbys *set)
{
    relay_stop(set->relay);
    test_postgresql_promote(standby_of(set));
    set->primary = (set->primary + 1) % STANDBY_SLOTS;
}

long long standbys_count_sessions(const standbys *set)
{
    return ask_primary(set,
                       "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'idem'");
}
