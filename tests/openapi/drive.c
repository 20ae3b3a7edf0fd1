/*
 * drive CHECK DOCUMENT SERVICE [SCHEMA]: start a service, and have check.sh test it from its
 * document. With a schema it is the order service, on PostgreSQL and a mock Kafka.
 */
#include "support/http/program.h"
#include "support/kafka/broker.h"
#include "support/postgresql/cluster.h"

static void check(char **argv, program service)
{
    char url[32];
    snprintf(url, sizeof url, "http://127.0.0.1:%d", service.port);
    REQUIRE(test_wait(test_spawn((const char *const[]){ argv[1], argv[2], url, NULL }, NULL)) == 0);
    program_stop(service);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 4 || argc == 5);
    if (argc == 4) {
        check(argv, PROGRAM(argv[3], "memory:", "PORT"));
        return 0;
    }
    test_postgresql cluster = test_postgresql_start(false);
    const char *const psql[] = { "psql",      "-qX1", "-vON_ERROR_STOP=1", "-f", argv[4],
                                 cluster.url, NULL };
    REQUIRE(test_wait(test_spawn(psql, NULL)) == 0);
    test_broker broker = test_broker_start(1);
    check(argv, PROGRAM(argv[3], cluster.url, broker.address, "PORT"));
    PGconn *const db = test_postgresql_connect(cluster.url);
    REQUIRE(test_postgresql_run(db, "SELECT count(*) FROM orders") > 0);
    PQfinish(db);
    test_broker_stop(&broker);
    test_postgresql_stop(&cluster);
    return 0;
}
