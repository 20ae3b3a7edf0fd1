#include "support/http/program.h"

#ifdef IDEM_WITH_REDIS
#include "support/redis/proxy.h"
#include "support/redis/server.h"
#endif

#include <criterion/criterion.h>

#define JSON "Content-Type: application/json\r\n"
#define PAYMENTS(url) PROGRAM(HTTP_PAYMENTS, "--port", "PORT", "--store", url)
#define PAY(server, query, headers) \
    client_ask((server).port, "POST /payments" query, JSON headers, "{\"a\":1,\"b\":2}")
#define START_PAYING(server, query, headers) \
    client_start((server).port, "POST /payments" query, JSON headers, "{\"a\":1,\"b\":2}")
#define RUNS(server) program_stat(server, "handler_runs")

TestSuite(examples, .timeout = 90);

Test(examples, payment_runs_once_per_account_and_key)
{
    const program server = PAYMENTS("memory:");
    const answer first = PAY(server, "", KEY("k"));
    EXPECT_ANSWER(first, 201, "\r\nLocation: /payments/pay_");
    EXPECT_ANSWER(first, 201, "\r\nSet-Cookie: ");

    const answer retry = client_ask(server.port, "POST /payments",
                                    JSON KEY("k") "X-Account: guest \r\n", "{\"b\":2, \"a\":1}");
    EXPECT_ANSWER(retry, 201, REPLAYED);
    EXPECT_ANSWER(retry, 201, "\r\nLocation: /payments/pay_");
    cr_assert_null(strstr(retry.text, "Set-Cookie"));
    cr_assert_str_eq(retry.text + retry.body_at, first.text + first.body_at);

    const answer other = PAY(server, "", KEY("k") "X-Account: bob\r\n");
    cr_assert_str_neq(other.text + other.body_at, first.text + first.body_at);
    EXPECT_ANSWER(PAY(server, "", ""), 400, "key_missing");
    EXPECT_ANSWER(client_ask(server.port, "GET /stats", "", ""), 200,
                  "\r\n\r\n{\"handler_runs\":2}");
    EXPECT_ANSWER(client_ask(server.port, "GET /payments", "", ""), 404, "");

    EXPECT_ANSWER(PAY(server, "?status=503", KEY("busy")), 503, "Set-Cookie");
    EXPECT_ANSWER(PAY(server, "?status=503", KEY("busy")), 503, "Set-Cookie");
    EXPECT_ANSWER(PAY(server, "?status=504", KEY("late")), 504, "Set-Cookie");
    EXPECT_ANSWER(PAY(server, "?status=504", KEY("late")), 500, "outcome_unknown");
    PAY(server, "?status=402", KEY("declined"));
    EXPECT_ANSWER(PAY(server, "?status=402", KEY("declined")), 402, REPLAYED);
    EXPECT_ANSWER(PAY(server, "?status=x", KEY("typo")), 400, "from 200 to 599");
    EXPECT_ANSWER(PAY(server, "", KEY("typo")), 201, "Set-Cookie");
    program_stop(server);
}

Test(examples, stopping_lets_a_slow_payment_finish)
{
    const program server = PAYMENTS("memory:");
    const int slow = START_PAYING(server, "?delay_ms=300", KEY("k"));
    AWAIT(RUNS(server) == 1);
    program_stop(server);
    EXPECT_ANSWER(client_finish(slow), 201, "pay_");
}

Test(examples, libevent_server_replays_too)
{
    const program server = PROGRAM(HTTP_LIBEVENT, "PORT", "memory:");
    EXPECT_ANSWER(client_ask(server.port, "POST /orders", KEY("k"), "a"), 201, "{\"order\":1}");
    EXPECT_ANSWER(client_ask(server.port, "POST /orders", KEY("k"), "a"), 201, REPLAYED);
    EXPECT_ANSWER(client_ask(server.port, "POST /orders", KEY("k"), "b"), 422, "key_reused");
    EXPECT_ANSWER(client_ask(server.port, "POST /orders", KEY("k\r\n 2"), "a"), 400, "key_invalid");
    EXPECT_ANSWER(client_ask(server.port, "POST /orders", KEY("k2"), ""), 201, "{\"order\":2}");
    EXPECT_ANSWER(client_ask(server.port, "POST /other", KEY("k"), "a"), 404, "");
    program_stop(server);
}

Test(examples, libevent_server_serves_a_command)
{
    const program server = PROGRAM(HTTP_LIBEVENT, "PORT", "memory:");
    const char *const route = "POST /orders/3/refunds";
    EXPECT_ANSWER(client_ask(server.port, route, KEY("k"), ""), 400, "must be positive");
    EXPECT_ANSWER(client_ask(server.port, route, KEY("k"), "{\"cents\":5}"), 201,
                  "{\"order\":3,\"refunded\":5}");
    EXPECT_ANSWER(client_ask(server.port, route, KEY("k"), "{\"cents\":5}"), 201, REPLAYED);
    close(client_start(server.port, route, KEY("gone"), "{\"cents\":5}"));
    program_stop(server);
}

#ifdef IDEM_WITH_REDIS

Test(examples, two_servers_on_one_redis_run_each_payment_once)
{
    test_redis redis = test_redis_start(NULL);
    const program servers[] = { PAYMENTS(redis.url), PAYMENTS(redis.url) };
    int racers[32];
    for (size_t i = 0; i < 32; i++)
        racers[i] = START_PAYING(servers[i % 2], "?delay_ms=50", KEY("k"));
    answer winner = { 0 };
    for (size_t i = 0; i < 32; i++) {
        const answer got = client_finish(racers[i]);
        cr_assert(got.status == 201 || got.status == 409, "%s", got.text);
        if (strstr(got.text, "Set-Cookie"))
            winner = got;
    }
    cr_assert_eq(winner.status, 201);
    for (size_t i = 0; i < 2; i++)
        EXPECT_ANSWER(PAY(servers[i], "?delay_ms=50", KEY("k")), 201, winner.text + winner.body_at);
    cr_assert_eq(RUNS(servers[0]) + RUNS(servers[1]), 1);
    program_stop(servers[0]);
    program_stop(servers[1]);
    test_redis_stop(&redis);
}

Test(examples, payment_whose_server_died_is_not_run_again)
{
    test_redis redis = test_redis_start(NULL);
    const program doomed =
        PROGRAM(HTTP_PAYMENTS, "--port", "PORT", "--store", redis.url, "--lease-ms", "300");
    const program survivor = PAYMENTS(redis.url);
    const int slow = START_PAYING(doomed, "?delay_ms=600000", KEY("k"));
    AWAIT(RUNS(doomed) == 1);
    EXPECT_ANSWER(PAY(doomed, "", KEY("quick")), 201, "pay_");
    test_kill(doomed.pid);
    cr_assert_eq(client_finish(slow).status, 0);

    answer retry;
    AWAIT((retry = PAY(survivor, "?delay_ms=600000", KEY("k"))).status != 409);
    EXPECT_ANSWER(retry, 500, "outcome_unknown");
    EXPECT_ANSWER(PAY(survivor, "", KEY("quick")), 201, REPLAYED);
    cr_assert_eq(RUNS(survivor), 0);
    program_stop(survivor);
    test_redis_stop(&redis);
}

Test(examples, silent_redis_holds_up_no_other_request_and_runs_nothing)
{
    test_redis redis = test_redis_start(NULL);
    test_proxy *proxy = test_proxy_start(redis.port);
    char url[96], address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", proxy->port);
    snprintf(url, sizeof url, "redis://%s?durability=relaxed", address);
    const program server = PAYMENTS(url);
    EXPECT_ANSWER(PAY(server, "", KEY("warm")), 201, "pay_");

    proxy->mute_answers = 100; /* the keeper may be dialing too */
    const int stuck = START_PAYING(server, "", KEY("k"));
    AWAIT(proxy->mute_answers < 100);
    cr_assert_eq(RUNS(server), 1);
    proxy->refuse = true;
    test_proxy_cut(proxy);
    const answer refused = client_finish(stuck);
    EXPECT_ANSWER(refused, 503, "store_unavailable");
    cr_assert_null(strstr(refused.text, address));
    cr_assert_eq(RUNS(server), 1);

    proxy->mute_answers = 0;
    proxy->refuse = false;
    AWAIT(PAY(server, "", KEY("k")).status == 201);
    cr_assert_eq(RUNS(server), 2);
    program_stop(server);
    test_proxy_stop(proxy);
    test_redis_stop(&redis);
}

#endif
