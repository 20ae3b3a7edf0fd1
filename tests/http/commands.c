/* Routes on commands, on the store in IDEM_TEST_URL. */
#include "shop_client.h"
#include "support/allocations.h"

#include <idem/records.h>
#include <idem/testing.h>

TestSuite(commands, .fini = finish);

/* The request */

Test(commands, the_path_the_key_the_scope_and_the_body_make_the_command)
{
    const char *const got = ask_twice("POST /shops/%37/orders?shop=8&item=cake",
                                      ADA KEY("\"k 1\"") "X-Gift: yes\r\n", ITEM("echo"), 201);
    CONTAINS(got, "\r\n\r\n{\"note\":\"ada k 1 7 yes clerk\",\"number\":1}");
    CONTAINS(got, "Content-Type: application/json\r\n");
    CHECK(shop.runs == 1 && shop.outcome == IDEM_HTTP_REPLAYED);
}

Test(commands, a_retry_is_the_same_command_however_it_is_written)
{
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), ITEM("tea")), 201, "\"number\":1");
    CHECK(shop.outcome == IDEM_HTTP_STORED);
    EXPECT_ANSWER(
        ask(ORDERS "?a=b", ADA KEY("k"), "\xef\xbb\xbf{ \"code\": 0,\r\n\"item\": \"t\\u0065a\" }"),
        201, REPLAYED);
    EXPECT_ANSWER(ask("PUT /quick/7/tea", ADA KEY("k"), ""), 200, REPLAYED);
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), ITEM("cake")), 422, "key_reused");
    EXPECT_ANSWER(ask("POST /shops/8/orders", ADA KEY("k"), ITEM("tea")), 422, "key_reused");
    EXPECT_ANSWER(ask(ORDERS, "X-Customer: bob\r\n" KEY("k"), ITEM("tea")), 201, "\"number\":2");
}

Test(commands, a_request_that_makes_no_command_is_told_why_and_leaves_its_key_unused)
{
    shop.options.max_body_bytes = 1000;
    static const char *const bodies[][2] = {
        { "{\"item\":5}", "'item'" },
        { "{\"items\":1}", "'items'" },
        { "{\"code\":3000000000}", "'code'" },
        { "{\"code\":1,\"code\":1}", "'code'" },
        { "{\"shop\":7}", "'shop'" },
        { "{\"customer\":\"bob\"}", "'customer'" },
        { "{\"trace\":1}", "'trace'" },
        { "{\"request_id\":\"k\"}", "'request_id'" },
        { "{\"\\\"\":1}", "'\\\"'" },
        { "{\"item\"", "body_invalid" },
        { "[]", "body_invalid" },
    };
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++)
        EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), bodies[i][0]), 400, bodies[i][1]);
    EXPECT_ANSWER(ask("POST /payouts", ADA KEY("k"), "{\"wish\":{\"customer\":\"bob\"}}"), 400,
                  "'wish.customer'");
    EXPECT_ANSWER(ask("POST /shops/x/orders", ADA KEY("k"), ""), 400,
                  "\"parameter_invalid\",\"detail\":\"the path's {shop}");
    EXPECT_ANSWER(ask("POST /shops/9223372036854775808/orders", ADA KEY("k"), ""), 400, "{shop}");
    EXPECT_ANSWER(ask("PUT /quick/7/%ff", ADA KEY("k"), ""), 400, "{item}");
    EXPECT_ANSWER(ask(ORDERS, text_of(ADA KEY("%050d"), 1), ""), 400, "key_invalid");
    EXPECT_ANSWER(ask(ORDERS, ADA, ""), 400, "key_missing");
    EXPECT_ANSWER(ask(ORDERS, KEY("k"), ""), 403, "scope_missing");
    EXPECT_ANSWER(ask("POST /ping", ADA KEY("k"), ""), 403, "scope_missing");
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), text_of("{%1000s}", "")), 413, "body_too_large");
    CHECK(shop.runs == 0 && idem_bus_count(shop.bus, IDEM_NOTICE_STARTED) == 0);
    ask_twice(ORDERS, ADA KEY("k"), ITEM("tea"), 201);
}

Test(commands, another_method_at_a_commands_path_is_told_which_are_allowed)
{
    EXPECT_ANSWER(ask("GET /shops/7/orders", "", ""), 405, "Allow: POST\r\n");
    EXPECT_ANSWER(ask("POST /quick/7/tea", ADA KEY("k"), ""), 405, "Allow: PUT\r\n");
    EXPECT_ANSWER(ask("GET /by-hand", "", ""), 404, "");
    EXPECT_ANSWER(ask("GET /shops/7", "", ""), 404, "");
}

Test(commands, a_body_is_json_unless_a_header_says_otherwise)
{
    static const char *const refused[] = { "Content-Type: application/x-www-form-urlencoded",
                                           "Content-Type: application/json; charset=utf-16",
                                           "Content-Type: text/plain", "Content-Encoding: gzip" };
    static const char *const taken[] = { "Content-Type: Application/JSON ; charset=\"UTF-8\"",
                                         "Content-Type: application/vnd.shop+json",
                                         "Content-Encoding: identity" };
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        EXPECT_ANSWER(ask(ORDERS, text_of(ADA KEY("k") "%s\r\n", refused[i]), "{}"), 415,
                      "media_type_unsupported");
    EXPECT_ANSWER(ask(ORDERS, text_of(ADA KEY("k") "%s\r\n", refused[0]), ""), 201, "number");
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
        EXPECT_ANSWER(ask(ORDERS, text_of(ADA KEY("k") "%s\r\n", taken[i]), "{}"), 201, REPLAYED);
}

Test(commands, a_large_body_is_read_or_refused_like_a_small_one)
{
    ask_twice(ORDERS, ADA KEY("k"), text_of(ITEM("%1100000s"), ""), 201);
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("l"), text_of("{%1100000s\"x\":1}", "")), 400, "'x'");
    char *const deep = text_of("{\"item\":%1100000s", "");
    memset(strchr(deep, ' '), '[', 1100000);
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("l"), deep), 400, "body_invalid");
}

/* The response */

Test(commands, a_handler_with_no_result_answers_204)
{
    const char *const got = ask_twice("POST /ping", "X-Customer: 42\r\n" KEY("k"), "", 204);
    CONTAINS(got, "X-Account: 42\r\n");
    LACKS(got, "Content-Type");
}

Test(commands, a_rejection_is_a_problem_with_its_code_as_the_status_if_that_is_a_4xx)
{
    static const int codes[][2] = { { 402, 402 }, { 409, 409 }, { 499, 499 },
                                    { 500, 422 }, { 200, 422 }, { -7, 422 } };
    for (int i = 0; i < 6; i++) {
        const char *const got =
            ask_twice(ORDERS, numbered(i),
                      text_of("{\"item\":\"reject\",\"code\":%d}", codes[i][0]), codes[i][1]);
        CONTAINS(got, text_of("\"status\":%d,\"code\":\"rejected\",\"detail\":\"no \\\"tea\\\"\\n"
                              "\\ufffd\",\"reason\":%d}",
                              codes[i][1], codes[i][0]));
        CONTAINS(got, "application/problem+json");
        CONTAINS(got, text_of("Location: /orders/%d\r\n", i + 1));
        LACKS(got, "Retry-After");
    }
}

Test(commands, a_failure_leaves_the_key_unused_and_an_unknown_outcome_does_not)
{
    const answer failed = ask(ORDERS, ADA KEY("k"), ITEM("fail"));
    EXPECT_ANSWER(failed, 503, "Retry-After: 1\r\n");
    LACKS(failed.text, "locked");
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), "{\"item\":\"fail\",\"code\":429}"), 429,
                  "\"failed\",\"detail\":\"the table is locked\"");
    for (int i = 0; i < 2; i++)
        EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), ITEM("abandon")), 500, "outcome_unknown");
    CHECK(shop.runs == 3);
}

Test(commands, a_failure_after_an_unknown_outcome_does_not_say_that_nothing_happened)
{
    EXPECT_ANSWER(ask("POST /reminders", ADA KEY("k"), ""), 503, "had no effect");
    EXPECT_ANSWER(ask("POST /reminders", ADA KEY("k"), ""), 500, "outcome_unknown");
    EXPECT_ANSWER(ask("POST /reminders", ADA KEY("k"), ""), 503, "may have taken effect");
}

Test(commands, headers_replay_in_their_order_without_cookies)
{
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), ITEM("headers")), 201, "Set-Cookie: seen=1\r\n");
    const answer again = ask(ORDERS, ADA KEY("k"), ITEM("headers"));
    EXPECT_ANSWER(again, 201, "Location: /orders/1\r\nLink: <a>\r\nLink: <b>" REPLAYED);
    LACKS(again.text, "Cookie");
}

Test(commands, only_kept_headers_replay_and_they_are_sealed_with_the_result)
{
    shop.bus_options.seal_keys = text_of("%064d", 1);
    shop.options.kept_headers = (const char *[]){ "location" };
    shop.options.kept_header_count = 1;
    const char *const got = ask_twice(ORDERS, ADA KEY("k"), ITEM("headers"), 201);
    CONTAINS(got, "Location: /orders/1\r\n");
    LACKS(got, "Link");
}

Test(commands, headers_that_the_server_cannot_send_leave_the_result_whole)
{
    const char *const body = "{\"item\":\"long\",\"code\":1000}";
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), body), 500, "response_invalid");
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), body), 500, "unreplayable");
    receipt result;
    EXPECT_STATUS(IDEM_OK, order_dispatch(shop.bus, &(order){ "ada", "k", 7, "long", 1000 },
                                          &result, &reply));
    CHECK(reply.replayed && result.number == 1);
}

/* One record */

Test(commands, a_route_and_a_direct_dispatch_replay_each_other)
{
    receipt result;
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), ITEM("tea")), 201, "\"asked\"");
    EXPECT_STATUS(IDEM_OK,
                  order_dispatch(shop.bus, &(order){ "ada", "k", 7, "tea" }, &result, &reply));
    CHECK(reply.replayed && result.number == 1 && strcmp(result.note, "asked") == 0);

    const order refused = { "ada", "l", 7, "reject", 402 };
    for (int i = 0; i < 2; i++) {
        EXPECT_STATUS(IDEM_ERR_REJECTED, order_dispatch(shop.bus, &refused, &result, &reply));
        CHECK(reply.error.code == 402 && reply.replayed == (i == 1));
    }
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("l"), "{\"item\":\"reject\",\"code\":402}"), 402,
                  "Location: /orders/2" REPLAYED);
    EXPECT_STATUS(IDEM_OK,
                  order_dispatch(shop.bus, &(order){ "ada", "m", 7, "tea" }, &result, &reply));
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("m"), ITEM("tea")), 201, "Location: /orders/3" REPLAYED);
    CHECK(shop.runs == 3 && strcmp(result.note, "direct") == 0);
}

Test(commands, an_operators_result_replays_with_no_headers)
{
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), ITEM("abandon")), 500, "outcome_unknown");
    EXPECT_STATUS(IDEM_OK, order_resolve(shop.bus, &(order){ "ada", "k", 7, "abandon" },
                                         &(receipt){ 9, "by hand" }, &reply));
    const answer retry = ask(ORDERS, ADA KEY("k"), ITEM("abandon"));
    EXPECT_ANSWER(retry, 201, "{\"note\":\"by hand\",\"number\":9}");
    LACKS(retry.text, "Location");
}

static void recover_one(void)
{
    size_t count = 0;
    EXPECT_STATUS(IDEM_OK, idem_testing_recover(shop.bus, &shop_map, &count, &error));
    CHECK(count == 1);
}

Test(commands, a_recovery_has_no_request_and_its_headers_replay)
{
    EXPECT_ANSWER(ask("POST /payouts", ADA KEY("k"), "{}"), 500, "outcome_unknown");
    recover_one();
    const answer retry = ask("POST /payouts", ADA KEY("k"), "{}");
    EXPECT_ANSWER(retry, 200, "Location: /found" REPLAYED);
    CONTAINS(retry.text, "\"recovered\"");
    CHECK(shop.runs == 1);
}

Test(commands, a_retry_recovers_and_only_the_last_runs_headers_count)
{
    EXPECT_ANSWER(ask("POST /payouts", ADA KEY("k"), WISH("unpaid")), 500, "outcome_unknown");
    const char *const got = ask_twice("POST /payouts", ADA KEY("k"), WISH("unpaid"), 200);
    CONTAINS(got, "Location: /orders/2\r\n");
    LACKS(got, "/found");
}

Test(commands, a_durable_handler_finishes_without_its_client)
{
    EXPECT_ANSWER(ask("POST /shipments", ADA KEY("k"), "{}"), 500, "outcome_unknown");
    recover_one();
    EXPECT_ANSWER(ask("POST /shipments", ADA KEY("k"), "{}"), 200, "Location: /orders/2" REPLAYED);
}

Test(commands, a_deferred_handler_frees_its_worker_and_answers_when_it_finishes)
{
    const int first = start(ORDERS, ADA KEY("k"), ITEM("defer"));
    AWAIT(shop.deferred);
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), ITEM("defer")), 409, "Retry-After");
    CHECK(idem_call_add_header(shop.deferred, "X-Late", "1"));
    idem_finish(shop.deferred, IDEM_OK);
    EXPECT_ANSWER(client_finish(first), 201, "X-Late: 1\r\n");
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), ITEM("defer")), 201, "X-Late: 1" REPLAYED);
}

static idem_status authorise(void *context, idem_call *call, void **state)
{
    (void)context, (void)state;
    if (idem_http_request_header(idem_call_request(call), "Authorization"))
        return IDEM_OK;
    idem_call_add_header(call, "WWW-Authenticate", "Bearer");
    return idem_reject(call, 401, "who are you?");
}

Test(commands, middleware_sees_each_request_and_its_refusal_leaves_the_key_unused)
{
    shop.bus_options.middleware = &(idem_middleware){ .before = authorise };
    shop.bus_options.middleware_count = 1;
    shop.options.require_record = 1;
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), "{}"), 401, "WWW-Authenticate: Bearer\r\n");
    ask_twice(ORDERS, ADA KEY("k") "Authorization: x\r\n", "{}", 201);
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), "{}"), 401, "who are you?");
    CHECK(shop.outcome == IDEM_HTTP_REJECTED);
}

/* Other servers */

static void keep_exchange(void *kept, idem_http_exchange *exchange, idem_http_step step)
{
    CHECK(step == IDEM_HTTP_SEND);
    *(idem_http_exchange **)kept = exchange;
}

Test(commands, a_blocking_server_and_a_loop_are_only_told_to_send)
{
    shop_open();
    idem_http_header headers[] = { { "X-Customer", "ada" }, { "Idempotency-Key", "k" } };
    const idem_http_request request = {
        .method = "POST", .target = "/shops/7/orders", .headers = headers, .header_count = 2
    };
    idem_http_exchange *exchange;
    CHECK(idem_http_begin(shop.http, &request, &exchange) == IDEM_HTTP_SEND);
    CHECK(exchange->response->status == 201 && exchange->outcome == IDEM_HTTP_STORED);
    receipt result;
    EXPECT_STATUS(IDEM_OK, order_dispatch(shop.bus, &(order){ "ada", "k", 7 }, &result, &reply));
    CHECK(!shop.on_worker && memcmp(&reply.id, &exchange->id, sizeof reply.id) == 0);
    idem_http_end(exchange);

    idem_loop *loop;
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, shop.bus, NULL, &error));
    headers[1].value = "l";
    exchange = NULL;
    CHECK(idem_http_submit(shop.http, loop, &request, keep_exchange, &exchange));
    idem_loop_close(loop);
    CHECK(shop.on_worker && exchange->response->status == 201 && shop.runs == 2);
    idem_http_end(exchange);
}

Test(commands, a_set_up_that_could_not_keep_the_promise_is_refused)
{
    shop_open();
    const idem_http_route *debits = shop_routes;
    while (strcmp(debits->pattern, "POST /debits") != 0)
        debits++;
    idem_http *http;
    idem_http_options options = { .routes = debits,
                                  .route_count = 1,
                                  .scope = idem_http_scope_by_address };
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_http_open(&http, shop.bus, &options, &error));
    CONTAINS(error.message, "or set `scope` to idem_http_scope_shared");
    options.scope = idem_http_scope_shared;
    EXPECT_STATUS(shop_has_transactions() ? IDEM_OK : IDEM_ERR_ARGUMENT,
                  idem_http_open(&http, shop.bus, &options, &error));
    idem_http_close(http);
    options.routes = &(idem_http_route){ .pattern = "/a", .slow = 1 };
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_http_open(&http, shop.bus, &options, &error));
    CONTAINS(error.message, "has no `handler`");
}

/* Each of these suites is run on the stores that it is named for. */

TestSuite(memory, .fini = finish);

Test(memory, a_store_that_fails_gives_the_same_problems_as_on_any_route)
{
    shop.options.require_record = 1;
    shop_open();
    idem_testing_fail_store(shop.bus, true);
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), "{}"), 503, "store_unavailable");
    idem_testing_fail_store(shop.bus, false);
    idem_testing_crash_next(shop.bus);
    EXPECT_ANSWER(ask(ORDERS, ADA KEY("k"), "{}"), 503, "not_recorded");
    CHECK(shop.runs == 1);
}

Test(memory, no_failed_allocation_causes_a_second_run_or_a_replay_without_its_headers)
{
    shop_open();
    const char body[] = "{\"item\":\"long\",\"code\":200}";
    bool met_fault = true;
    for (long n = 1; met_fault; n++) {
        const idem_http_header headers[] = { { "X-Customer", "ada" },
                                             { "Idempotency-Key", text_of("%ld", n) } };
        const idem_http_request request = { 0, "POST", "/shops/7/orders", headers,
                                            2, body,   sizeof body - 1 };
        shop.runs = 0;
        bool sound = true;
        allocations.fail_at = allocations.count + n;
        for (int attempt = 0; attempt < 3; attempt++) {
            idem_http_exchange *exchange;
            idem_http_begin(shop.http, &request, &exchange);
            sound &=
                exchange->outcome != IDEM_HTTP_REPLAYED || exchange->response->header_count == 43;
            sound &= exchange->response->status == 201 || exchange->response->status >= 500;
            idem_http_end(exchange);
        }
        met_fault = allocations.count >= allocations.fail_at;
        allocations.fail_at = 0;
        cr_assert(sound && shop.runs == 1, "allocation %ld: %d runs", n, shop.runs);
    }
}

TestSuite(sql, .fini = finish);

Test(sql, a_failure_rolls_back_and_the_retry_commits_with_its_headers_and_its_event)
{
    EXPECT_ANSWER(ask("POST /bookings", ADA KEY("k"), WISH("fail once")), 503, "failed");
    CONTAINS(ask_twice("POST /bookings", ADA KEY("k"), WISH("fail once"), 200), "/orders/2");
    CHECK(shop.on_worker && shop.debits == 2);
    idem_outbox_backlog backlog;
    EXPECT_STATUS(IDEM_OK, idem_outbox_count(shop.bus, &backlog, &error));
    CHECK(backlog.events == 1);
}
