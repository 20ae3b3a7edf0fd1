/* orders-test SERVICE SCHEMA: the order service, end to end, on PostgreSQL and a mock Kafka. */
#include "support/http/program.h"
#include "support/kafka/broker.h"
#include "support/postgresql/cluster.h"

#define TEA "{\"item\":\"tea\",\"quantity\":2}"
#define ADA "X-Customer: ada\r\n"

static void expect(program shop, const char *headers, const char *body, int status,
                   const char *words, bool replayed)
{
    const answer got = client_ask(shop.port, "POST /orders", headers, body);
    if (got.status != status || !strstr(got.text, words) || !strstr(got.text, REPLAYED) == replayed)
        test_die(__FILE__, __LINE__, got.text);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    test_postgresql cluster = test_postgresql_start(false);
    const char *const psql[] = { "psql",      "-qX1", "-vON_ERROR_STOP=1", "-f", argv[2],
                                 cluster.url, NULL };
    REQUIRE(test_wait(test_spawn(psql, NULL)) == 0);
    PGconn *const db = test_postgresql_connect(cluster.url);
    test_broker broker = test_broker_start(1);
    const program shop = PROGRAM(argv[1], cluster.url, broker.address, "PORT");
    test_postgresql_run(db, "CREATE TABLE emitted AS "
                            "SELECT name_space, key, token, message FROM idem_records_outbox;"
                            "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                            "INSERT INTO emitted SELECT NEW.name_space, NEW.key, NEW.token, "
                            "NEW.message; RETURN NULL; END $$;"
                            "CREATE TRIGGER keep AFTER INSERT ON idem_records_outbox "
                            "FOR EACH ROW EXECUTE FUNCTION keep()");

    expect(shop, ADA KEY("a"), TEA, 201, "{\"number\":1}", false);
    expect(shop, ADA KEY("a"), "{\"quantity\": 2, \"item\": \"tea\"}", 201, "{\"number\":1}", true);
    expect(shop, ADA KEY("a"), TEA, 201, "Location: /orders/1\r\n", true);
    expect(shop, ADA KEY("a"), "{\"item\":\"tea\",\"quantity\":3}", 422, "key_reused", false);
    expect(shop, ADA KEY("b"), "{\"item\":\"cake\",\"quantity\":4}", 409, "not in stock", false);
    expect(shop, ADA KEY("b"), "{\"item\":\"cake\",\"quantity\":4}", 409, "not in stock", true);
    expect(shop, ADA KEY("c"), "{\"item\":\"tea\",\"quantity\":4294967297}", 400, "'quantity'",
           false);
    expect(shop, ADA KEY("c"), "", 400, "give an item", false);
    expect(shop, ADA, TEA, 400, "key_missing", false);
    expect(shop, KEY("a"), TEA, 403, "scope_missing", false);
    REQUIRE(test_postgresql_run(db, "SELECT count(*) FROM orders") == 1);
    REQUIRE(test_postgresql_run(db, "SELECT free FROM stock WHERE item = 'tea'") == 98);

    /* As if the relay had died between publishing the event and deleting it. */
    AWAIT(test_postgresql_run(db, "SELECT count(*) FROM idem_records_outbox") == 0);
    test_postgresql_run(db, "INSERT INTO idem_records_outbox (name_space, key, token, message) "
                            "TABLE emitted");
    AWAIT(test_postgresql_run(db, "SELECT count(*) FROM idem_records_outbox") == 0);

    /* The key is another customer's own. This order's event comes after both copies. */
    expect(shop, "X-Customer: bob\r\n" KEY("a"), TEA, 201, "{\"number\":2}", false);
    AWAIT(test_postgresql_run(db, "SELECT count(*) FROM shipments WHERE number = 2") == 1);
    REQUIRE(test_postgresql_run(db, "SELECT count(*) FROM shipments WHERE number = 1") == 1);

    program_stop(shop);
    test_broker_stop(&broker);
    PQfinish(db);
    test_postgresql_stop(&cluster);
    return 0;
}
