#include "database.h"

#include "support/postgresql/cluster.h"

#include <idem/postgresql.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char database_kind[] = "postgresql";

static test_postgresql cluster;
static char url[256];

/* Criterion runs each test in a new program, which learns the port from its environment. */
void database_start_server(void)
{
    cluster = test_postgresql_start(false);
    char port[8];
    snprintf(port, sizeof port, "%d", cluster.port);
    REQUIRE(setenv("TEST_POSTGRESQL_PORT", port, 1) == 0);
}

void database_stop_server(void)
{
    test_postgresql_stop(&cluster);
}

/* A schema is much quicker to make than a database. */
const char *database_create(void)
{
    const char *port = getenv("TEST_POSTGRESQL_PORT");
    REQUIRE(port);
    snprintf(url, sizeof url,
             "postgresql://postgres@127.0.0.1:%s/postgres?options=-csearch_path%%3Dtest_%d", port,
             getpid());
    char sql[64];
    snprintf(sql, sizeof sql, "CREATE SCHEMA test_%d", getpid());
    database_run(sql);
    return url;
}

void database_remove(void)
{
}

long long database_run(const char *sql)
{
    PGconn *session = test_postgresql_connect(url);
    long long value = test_postgresql_run(session, sql);
    PQfinish(session);
    return value;
}

const char *const database_openings[] = { "BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ",
                                          "BEGIN ISOLATION LEVEL SERIALIZABLE", NULL };

database_session *database_open(void)
{
    return (database_session *)test_postgresql_connect(url);
}

void database_close(database_session *session)
{
    PQfinish((PGconn *)session);
}

idem_status database_join(idem_bus **joined, idem_bus *bus, database_session *session,
                          idem_error *error)
{
    return idem_postgresql_join(joined, bus, (PGconn *)session, error);
}

bool database_run_in(idem_call *call, const char *sql)
{
    return database_run_on((database_session *)idem_postgresql(call), sql);
}

bool database_run_on(database_session *session, const char *sql)
{
    PGresult *result = PQexec((PGconn *)session, sql);
    ExecStatusType status = PQresultStatus(result);
    PQclear(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
}

/* A row lock shows in xmax, and even an insertion that was undone takes room. */
long long database_write_mark(void)
{
    return database_run("SELECT sum(xmin::text::bigint + xmax::text::bigint) + "
                        "pg_relation_size('idem_records') FROM idem_records");
}

void database_dump_row(char *text, size_t size)
{
    PGconn *session = test_postgresql_connect(url);
    PGresult *result = PQexec(session, "SELECT concat_ws(' ', encode(id, 'hex'), format, state, "
                                       "attempt, owner, expires_at_ms - lease_until_ms, "
                                       "encode(fingerprint, 'hex'), encode(name, 'hex'), "
                                       "encode(outcome, 'hex')) FROM idem_records");
    REQUIRE(PQntuples(result) == 1);
    snprintf(text, size, "%s", PQgetvalue(result, 0, 0));
    PQclear(result);
    PQfinish(session);
}
