#include "fixture.h"

#include <arpa/inet.h>

TestSuite(keys, .init = fixture_prepare, .fini = fixture_close);

Test(keys, missing_key_is_refused_or_runs_unprotected)
{
    EXPECT(ASK(.key = NULL), 400, KEY_MISSING);
    EXPECT(ASK(.extra = { { "Idempotency-Key-Hint", "k" } }), 400, KEY_MISSING);
    EXPECT(ASK(.target = "/notes", .user = "(nobody)"), 201, UNPROTECTED);
    EXPECT(ASK(.target = "/notes"), 201, UNPROTECTED);
    cr_assert_eq(idem_bus_count(the.bus, IDEM_NOTICE_STARTED), 0);
    EXPECT(ASK(.target = "/notes", .key = "k"), 201, STORED);
    EXPECT(ASK(.target = "/notes", .key = "k"), 201, REPLAYED);

    the.options.missing_key_status = 422;
    fixture_open();
    EXPECT(ASK(.key = NULL), 422, KEY_MISSING);
}

Test(keys, bad_key_is_refused_even_where_it_is_optional)
{
    static const char *const bad[] = {
        "",
        "  ",
        "\"\"",
        "a b",
        "a, b",
        "a,b",
        "a\r\n b",
        "a\tb",
        "a\x01",
        "a\x7f",
        "k\xc3\xa9",
        "\"open",
        "shut\"",
        "\"a\"b",
        "'a'",
        "\"a\\n\"",
        "\"a\\",
        "\"a\\\"",
        "\"",
        "\"a\";",
        "\"a\";=1",
        "\"a\" ;v",
        "\"a\";v=\"b",
        "\"a\";v, \"b\"",
        "\"a\";v=1\"b\"",
        "\"\";v=1",
        "\"a\", \"b\"",
        "\"\xff\"",
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        cr_assert_eq(ASK(.key = bad[i])->outcome, IDEM_HTTP_KEY_INVALID, "<%s>", bad[i]);
        EXPECT(ASK(.key = bad[i], .target = "/notes"), 400, KEY_INVALID);
    }
    EXPECT(ASK(.key = "k", .extra = { { "idempotency-key", "k" } }), 400, KEY_INVALID);
    EXPECT(ASK(.target = "/notes", .extra = { { "Idempotency-Key ", "k" } }), 400, KEY_INVALID);
    EXPECT(ASK(.target = "/notes", .extra = { { " Idempotency-Key", "k" } }), 400, KEY_INVALID);
    EXPECT(ASK(.key = "k", .extra = { { "X-User", "a\r\n b" } }), 400, REQUEST_AMBIGUOUS);
    cr_assert_eq(the.runs, 0);
    cr_assert_null(strstr(body_of(ASK(.key = "secret key")), "secret"));
}

Test(keys, quoted_and_bare_forms_are_one_key)
{
    cr_assert_str_eq(ASK(.key = " \ta\\b/+=:x ")->key, "a\\b/+=:x");
    EXPECT(ASK(.extra = { { "IDEMPOTENCY-KEY", " \"a\\\\b/+=:x\" " } }), 201, REPLAYED);
    cr_assert_str_eq(ASK(.key = "\"a, \\\"b\\\"\"")->key, "a, \"b\"");
}

Test(keys, parameters_of_a_quoted_key_are_no_part_of_it)
{
    static const char *const forms[] = { "\"abc\";v=1", "\"abc\"; a;b=?0;*c=:aGk=:;d=-1.5",
                                         "\"abc\";s=\"x, \\\"y\\\";\";t=%\"z\"" };
    ASK(.key = "abc");
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        EXPECT(ASK(.key = forms[i]), 201, REPLAYED);
    cr_assert_str_eq(ASK(.key = "abc;v=1")->key, "abc;v=1");
}

static bool needs_body(asking asked, size_t size)
{
    idem_http_request head = *request_of(asked);
    head.body = NULL;
    head.body_size = size;
    return idem_http_needs_body(the.http, &head);
}

Test(keys, head_says_whether_the_body_is_needed)
{
    cr_assert(needs_body((asking){ .key = "k" }, 16 << 20));
    cr_assert(needs_body((asking){ .target = "/notes" }, 1));
    cr_assert_not(needs_body((asking){ .key = "k" }, (16 << 20) + 1));
    cr_assert_not(needs_body((asking){ .key = NULL }, 1));
    cr_assert_not(needs_body((asking){ .key = "a b", .target = "/notes" }, 1));
    cr_assert_not(needs_body((asking){ .key = "k", .target = "/Payments" }, 1));
    cr_assert_not(needs_body((asking){ .key = "k", .target = "/other" }, 1));
    cr_assert_not(idem_http_needs_body(the.http, NULL));
    cr_assert_eq(the.observed, 0);
}

Test(keys, forwarding_route_has_no_record_id_but_derives_the_keys_that_0_1_did)
{
    the.bus_options.name_space = "golden";
    idem_http_exchange *exchange = HOLD(.key = "k", .target = "/commands");
    cr_assert_arr_eq(&exchange->id, &(idem_digest){ 0 }, sizeof(idem_digest));
    cr_assert_str_eq(idem_http_derive_key(exchange, "bank"), "7e4c924488caa61100f50bd1afea5597");
    idem_http_end(exchange);
}

Test(keys, limit_counts_the_key_without_its_quotes)
{
    char key[300] = { 0 };
    memset(key, 'x', 256);
    EXPECT(ASK(.key = key), 400, KEY_INVALID);
    EXPECT(ASK(.key = key + 1), 201, STORED);
    key[0] = key[256] = '"';
    EXPECT(ASK(.key = key), 201, REPLAYED);
}

Test(keys, header_names_and_limit_can_be_set)
{
    the.options.key_header = "X-Request-Id";
    the.options.replayed_header = "X-Replay";
    the.options.max_key_bytes = 3;
    EXPECT(ASK(.key = "k"), 400, KEY_MISSING);
    EXPECT(ASK(.extra = { { "x-request-id", "four" } }), 400, KEY_INVALID);
    EXPECT(ASK(.extra = { { "x-request-id", "one" } }), 201, STORED);
    cr_assert_str_eq(headers_of(ASK(.extra = { { "X-Request-Id", "one" } })),
                     "Content-Type: application/json\nX-Replay: true\n");
}

Test(keys, resolver_that_finds_nobody_refuses)
{
    EXPECT(ASK(.key = "k", .user = "(nobody)"), 403, SCOPE_MISSING);
    EXPECT(ASK(.key = "k", .user = ""), 403, SCOPE_MISSING);
    EXPECT(ASK(.key = "k", .user = "", .target = "/commands"), 403, SCOPE_MISSING);
    cr_assert_eq(the.runs, 0);

    the.options.scope = idem_http_scope_shared;
    fixture_open();
    EXPECT(ASK(.key = "k", .user = "ann"), 201, STORED);
    EXPECT(ASK(.key = "k", .user = "bob"), 201, REPLAYED);
}

static void expect_scope(const void *client, const char *scope)
{
    idem_http_request request = *request_of((asking){ .key = "k", .target = "/commands" });
    request.client = client;
    idem_http_exchange *exchange;
    cr_assert_eq(idem_http_begin(the.http, &request, &exchange),
                 scope ? IDEM_HTTP_RUN : IDEM_HTTP_SEND);
    cr_assert_str_eq(scope ? exchange->scope : "", scope ? scope : "");
    idem_http_end(exchange);
}

Test(keys, address_scope_ignores_the_port_and_the_socket_family)
{
    the.options.scope = idem_http_scope_by_address;
    expect_scope(&(struct sockaddr_in){ AF_INET, 81, { htonl(0xc0000201) } }, "192.0.2.1");
    struct sockaddr_in6 client = { .sin6_family = AF_INET6, .sin6_port = 82 };
    inet_pton(AF_INET6, "::ffff:192.0.2.1", &client.sin6_addr);
    expect_scope(&client, "192.0.2.1");
    inet_pton(AF_INET6, "2001:db8::1", &client.sin6_addr);
    expect_scope(&client, "2001:db8::1");
    expect_scope(&(struct sockaddr){ AF_UNIX }, NULL);
    expect_scope(NULL, NULL);
}

Test(keys, forwarding_route_requires_the_key_and_stores_nothing)
{
    EXPECT(ASK(.target = "/commands"), 400, KEY_MISSING);
    const idem_http_exchange *exchange = ASK(.target = "/commands", .key = "\"k\"");
    EXPECT(exchange, 201, FORWARDED);
    cr_assert_str_eq(exchange->key, "k");
    cr_assert_str_eq(exchange->scope, "ann");
    EXPECT(ASK(.target = "/commands", .key = "k"), 201, FORWARDED);
    cr_assert_eq(idem_bus_count(the.bus, IDEM_NOTICE_STARTED), 0);
}

Test(keys, failed_command_becomes_a_problem_without_its_message)
{
    static const struct {
        idem_status status;
        int http_status;
        idem_http_outcome retry; /* on a route that keeps a record */
    } cases[] = {
        { IDEM_ERR_IN_PROGRESS, 409, IDEM_HTTP_STORED },
        { IDEM_ERR_STORE, 503, IDEM_HTTP_STORED },
        { IDEM_ERR_KEY_REUSED, 422, IDEM_HTTP_REPLAYED },
        { IDEM_ERR_KEY_INVALID, 400, IDEM_HTTP_REPLAYED },
        { IDEM_ERR_FAILED, 500, IDEM_HTTP_OUTCOME_UNKNOWN },
        { IDEM_ERR_ABANDONED, 500, IDEM_HTTP_OUTCOME_UNKNOWN },
    };
    for (size_t i = 0; i < 2 * (sizeof cases / sizeof *cases); i++) {
        const char key[] = { (char)('a' + i), 0 };
        idem_http_exchange *exchange = HOLD(.key = key, .target = i % 2 ? NULL : "/commands");
        idem_http_finish_error(exchange, &(idem_reply){ .status = cases[i / 2].status,
                                                        .retry_after_ms = 2001,
                                                        .error = { 1, "private" } });
        cr_assert_eq(exchange->response->status, cases[i / 2].http_status);
        cr_assert_str_eq(exchange->cause, "private");
        cr_assert_null(strstr(body_of(exchange), "private"));
        cr_assert(i > 1 || strstr(headers_of(exchange), "Retry-After: 3\n"));
        idem_http_end(exchange);
        if (i % 2)
            cr_assert_eq(ASK(.key = key)->outcome, cases[i / 2].retry, "case %zu", i / 2);
    }
}
