#include "database.h"

#include "support/postgresql/pooler.h"

#include <idem/postgresql.h>

#include <endian.h>
#include <stdio.h>
#include <string.h>

static test_postgresql cluster;
static test_pooler pooler;
static PGconn *session;

static const char *start(void)
{
    static char url[160];
    cluster = test_postgresql_start(true);
    session = test_postgresql_connect(cluster.url);
    test_postgresql_run(session, "CREATE TABLE bookings (n int)");
    snprintf(url, sizeof url, "%s?", cluster.url);
    return url;
}

static void stop(void)
{
    PQfinish(session);
    test_postgresql_stop(&cluster);
}

static const char *start_pooled(void)
{
    static char url[160];
    start();
    PQfinish(session);
    pooler = test_pooler_start(cluster.port, "postgres", 4);
    session = test_postgresql_connect(pooler.url);
    snprintf(url, sizeof url, "%s?", pooler.url);
    return url;
}

static void stop_pooled(void)
{
    test_pooler_stop(&pooler);
    stop();
}

enum { CLAIM, COMPLETE, READ, STATEMENTS };

static const struct {
    const char *name, *sql;
} statements[STATEMENTS] = {
    { "claim", "INSERT INTO bare VALUES ($1, 1, 1, 1, $2, $2, $2, $2, $1, 'order', '') "
               "ON CONFLICT DO NOTHING" },
    { "complete", "UPDATE bare SET state = 3, name = '', expires_at_ms = $2 - 30000, "
                  "outcome = '" OUTCOME "' WHERE id = $1 AND owner = $2" },
    { "read", "SELECT state, fingerprint, outcome FROM bare "
              "WHERE id = $1 AND expires_at_ms > $2 - 60000" },
};

static const Oid types[] = { 17, 20 }; /* bytea and bigint */

/* A pooler in transaction mode keeps no prepared statement. */
static void prepare(void)
{
    for (int i = 0; i < STATEMENTS && !pooler.pid; i++)
        PQclear(PQprepare(session, statements[i].name, statements[i].sql, 2, types));
}

static void fill(const char *table, int count)
{
    char sql[512];
    snprintf(sql, sizeof sql,
             "INSERT INTO %s SELECT uuid_send(gen_random_uuid()), 1, 3, 1, i, "
             "extract(epoch FROM now()) * 1000 + 80000000 + i, 0, 0, 'sixteen bytes...', '', "
             "'" OUTCOME "' FROM generate_series(1, %d) AS i",
             table, count);
    test_postgresql_run(session, sql);
    test_postgresql_run(session, "VACUUM ANALYZE");
    test_postgresql_run(session, "CHECKPOINT");
}

static void send_one(int which, uint64_t number)
{
    const idem_digest id = id_of(number);
    const uint64_t expiry = htobe64((uint64_t)expiry_of(number));
    const char *const values[] = { (const char *)&id, (const char *)&expiry };
    const int sizes[] = { sizeof id, sizeof expiry }, binary[] = { 1, 1 };
    REQUIRE(
        pooler.pid
            ? PQsendQueryParams(session, statements[which].sql, 2, types, values, sizes, binary, 1)
            : PQsendQueryPrepared(session, statements[which].name, 2, values, sizes, binary, 1));
}

static void run_each(int which, uint64_t first, int count)
{
    REQUIRE(PQenterPipelineMode(session));
    for (int i = 0; i < count; i++)
        send_one(which, first + i);
    REQUIRE(PQpipelineSync(session));
    for (int i = 0; i < count; i++) {
        PGresult *result = PQgetResult(session);
        REQUIRE(strcmp(PQcmdTuples(result), "1") == 0 && !PQgetResult(session));
        PQclear(result);
    }
    PQclear(PQgetResult(session));
    REQUIRE(PQexitPipelineMode(session));
}

static void claim_and_complete(uint64_t first, int count)
{
    run_each(CLAIM, first, count);
    run_each(COMPLETE, first, count);
}

static void read_records(uint64_t first, int count)
{
    run_each(READ, first, count);
}

static void transact(uint64_t number)
{
    test_postgresql_run(session, "BEGIN");
    run_each(CLAIM, number, 1);
    test_postgresql_run(session, BOOKING);
    run_each(COMPLETE, number, 1);
    test_postgresql_run(session, "COMMIT");
}

static void book(idem_call *call)
{
    test_postgresql_run(idem_postgresql(call), BOOKING);
}

const database postgresql_database = {
    start, stop, prepare, fill, claim_and_complete, read_records, transact, book,
};

const database pgbouncer_database = {
    start_pooled, stop_pooled, prepare, fill, claim_and_complete, read_records, transact, book,
};
