/* Slow handlers on a server's workers, on the store in IDEM_TEST_URL. */
#include "shop_client.h"

#include <idem/testing.h>

#include <pthread.h>
#include <unistd.h>

TestSuite(workers, .fini = finish);

static void hold(int *held, int count, const char *route, const char *body)
{
    for (int i = 0; i < count; i++) {
        const int waiting = shop.waiting;
        held[i] = start(route, numbered(waiting), body);
        AWAIT(shop.waiting == waiting + 1);
    }
}

static void let_go(const int *held, int count)
{
    shop.let_go = true;
    for (int i = 0; i < count; i++)
        CHECK(client_finish(held[i]).status / 100 == 2);
}

Test(workers, eight_slow_handlers_do_not_hold_up_a_quick_one)
{
    for (int i = 100; i < 140; i++) /* however quick the handler has been */
        EXPECT_ANSWER(ask(ORDERS, numbered(i), "{}"), 201, "number");
    int held[8];
    hold(held, 8, ORDERS, ITEM("slow"));
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), "{}"), 201, "number");
    CHECK(shop.on_worker);
    EXPECT_ANSWER(ask("PUT /quick/7/tea", ADA KEY("l"), ""), 200, "number");
    CHECK(!shop.on_worker);
    let_go(held, 8);
}

Test(workers, a_full_pool_answers_503_with_the_key_unused_and_still_replays)
{
    shop.listening.max_workers = 3;
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("old"), "{}"), 201, "number");
    int held[3];
    hold(held, 1, ORDERS, ITEM("slow"));
    hold(held + 1, 1, "POST /by-hand", "slow");
    hold(held + 2, 1, "POST /forwarded", "slow");

    static const char *const routes[] = { ORDERS, "POST /by-hand", "POST /forwarded",
                                          "POST /shipments" };
    for (size_t i = 0; i < 4; i++)
        EXPECT_ANSWER(ask(routes[i], ADA KEY("k"), ""), 503, "overloaded");
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("old"), "{}"), 201, REPLAYED);
    size_t recovered;
    EXPECT_STATUS(IDEM_OK, idem_testing_recover(shop.bus, &shop_map, &recovered, &error));
    CHECK(shop.runs == 4 && recovered == 0);

    let_go(held, 3);
    ask_twice(ORDERS, ADA KEY("k"), ITEM("cake"), 201);
    ask_twice("POST /by-hand", ADA KEY("k"), "", 202);
    EXPECT_ANSWER(ask("POST /forwarded", ADA KEY("k"), ""), 202, "");
}

Test(workers, a_duplicate_waits_as_long_as_the_routes_options_say)
{
    shop.options.wait_ms = 60000;
    int first;
    hold(&first, 1, ORDERS, ITEM("slow"));
    const int second = start(ORDERS, numbered(0), ITEM("slow"));
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), "{}"), 201, "number");
    let_go(&first, 1);
    EXPECT_ANSWER(client_finish(second), 201, "Location: /orders/1" REPLAYED);
}

static void *let_go_once_closing(void *unused)
{
    for (int fd; (fd = test_connect(shop.port)) >= 0; test_sleep_ms(2))
        close(fd);
    shop.let_go = true;
    return unused;
}

Test(workers, closing_waits_for_handlers_and_records_them_though_a_client_has_gone)
{
    int held[2];
    hold(held, 2, ORDERS, ITEM("slow"));
    close(held[0]);
    pthread_t thread;
    pthread_create(&thread, NULL, let_go_once_closing, NULL);
    idem_microhttpd_close(shop.server);
    shop.server = NULL;
    pthread_join(thread, NULL);
    EXPECT_ANSWER(client_finish(held[1]), 201, "\"number\":2");
    receipt result;
    EXPECT_STATUS(IDEM_OK,
                  order_dispatch(shop.bus, &(order){ "ada", "0", 7, "slow" }, &result, &reply));
    CHECK(reply.replayed && result.number == 1);
}

TestSuite(postgresql, .fini = finish);

Test(postgresql, eight_slow_transactions_do_not_hold_up_a_quick_one)
{
    int held[8];
    hold(held, 8, "POST /bookings", WISH("slow"));
    EXPECT_ANSWER(ask("POST /bookings", ADA KEY("k"), "{}"), 200, "number");
    let_go(held, 8);
}

Test(postgresql, transactions_past_the_limit_get_503_and_replays_are_served)
{
    shop.listening.max_workers = 2;
    EXPECT_ANSWER(ask("POST /bookings", ADA KEY("old"), "{}"), 200, "number");
    int held[2];
    hold(held, 2, "POST /bookings", WISH("slow"));
    EXPECT_ANSWER(ask("POST /bookings", ADA KEY("k"), "{}"), 503, "overloaded");
    EXPECT_ANSWER(ask("POST /bookings", ADA KEY("old"), "{}"), 200, REPLAYED);
    let_go(held, 2);
    ask_twice("POST /bookings", ADA KEY("k"), WISH("tea"), 200);
}
