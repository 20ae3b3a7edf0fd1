#include "fixture.h"

TestSuite(routes, .init = fixture_prepare, .fini = fixture_close);

static const char *route_of(const char *method, const char *target)
{
    const idem_http_exchange *exchange = ASK(.method = method, .target = target);
    return !exchange                                          ? "passes"
           : exchange->outcome == IDEM_HTTP_REQUEST_AMBIGUOUS ? "ambiguous"
                                                              : exchange->name;
}

static void expect_all(const char *expected, const char *const *targets)
{
    for (; *targets; targets++)
        cr_assert_str_eq(route_of("POST", *targets), expected, "%s", *targets);
}

#define EXPECT_ALL(expected, ...) expect_all(expected, (const char *[]){ __VA_ARGS__, NULL })

Test(routes, unmarked_requests_are_untouched)
{
    EXPECT_ALL("passes", "/", "", "*", "/payment", "/payments2", "/payments/1", "/x/payments",
               "/accounts/refunds", "/other?next=/payments", "/other/../else", "/%2570ayments",
               "/%", "/%7", "http://payments");
    cr_assert_null(ASK(.method = "GET", .key = "bad key"));
    cr_assert_null(ASK(.method = "PATCH", .key = "k"));
    cr_assert_null(ASK(.method = "PUT", .target = "/accounts/1/refunds", .key = "k"));
    cr_assert_eq(the.observed, 0);
}

Test(routes, methods_default_to_post_and_patch)
{
    cr_assert_str_eq(route_of("POST", "/accounts/1/refunds"), "POST /accounts/{}/refunds");
    cr_assert_str_eq(route_of("PATCH", "/accounts/1/refunds"), "PATCH /accounts/{}/refunds");
    cr_assert_str_eq(route_of("PUT", "/files/a/b"), "PUT /files/{...}");
    cr_assert_str_eq(route_of("delete", "/files"), "DELETE /files/{...}");
    cr_assert_str_eq(route_of("pOsT", "/payments"), "POST /payments");
}

Test(routes, other_spellings_of_a_path_are_protected)
{
    EXPECT_ALL("POST /payments", "/payments?", "/payments?a=/b", "/payments/", "//payments",
               "///payments//", "/%70ayments", "/pay%6Dents", "/pay%6dents", "payments",
               "http://host/payments", "HTTPS://host:1/payments/?x");
    EXPECT_ALL("POST /accounts/{}/refunds", "/accounts/a%2Fb/refunds", "/accounts//1//refunds",
               "/accounts/a;b/refunds", "/accounts/.x/refunds");
}

Test(routes, path_that_only_some_servers_would_route_here_is_refused)
{
    EXPECT_ALL("ambiguous", "/Payments", "/payments%2F", "%2fpayments", "/accounts%2F1%2Frefunds",
               "/./payments", "/x/../payments", "/../payments", "/x/%2e%2E/payments",
               "/x%2F..%2Fpayments", "/payments/x/..", "/payments//..", "/payments%00",
               "/payments%00/x", "/payments#x", "/payments;v=1", "/x/..;/payments", "\\payments",
               "/accounts%5C1\\refunds", "//host/payments", "/accounts//refunds",
               "/accounts/1%00/refunds");
    cr_assert_str_eq(route_of("PUT", "/files/a%00b"), "ambiguous");
    cr_assert_eq(the.runs, 0);
}

Test(routes, long_path_with_many_oddities_is_refused_unread)
{
    static char target[8000];
    memset(target, 'x', sizeof target - 1);
    EXPECT_ALL("passes", memcpy(target, "/a;b/.c/", 8));
    EXPECT_ALL("ambiguous", memcpy(target, "//a;b/.c/%2F\\#", 14));
    cr_assert_str_eq(route_of("GET", target), "passes");
}

Test(routes, most_particular_route_wins_whatever_the_order)
{
    const idem_http_route routes[] = {
        { .pattern = "/{any...}", .key = IDEM_HTTP_KEY_OPTIONAL },
        { .pattern = "/a/{x}" },
        { .pattern = "/a/{x}/{y...}" },
        { .pattern = " post  /a/b/ " },
        { .pattern = "PATCH /a/b" },
        { .pattern = "/{x}/b" },
        { .pattern = "/" },
        { .pattern = "/caf\xc3\xa9/v1:batch" },
    };
    the.options.routes = routes;
    the.options.route_count = sizeof routes / sizeof *routes;
    EXPECT_ALL("POST /a/b", "/a/b");
    EXPECT_ALL("POST /a/{}", "/a/c");
    EXPECT_ALL("POST /a/{}/{...}", "/a/b/c");
    EXPECT_ALL("POST /{}/b", "/z/b");
    EXPECT_ALL("POST /", "/", "http://host");
    EXPECT_ALL("POST /caf\xc3\xa9/v1:batch", "/caf%C3%A9/v1:batch");
    EXPECT_ALL("POST /{...}", "/z",
               "/1/2/3/4/5/6/7/8/9/1/2/3/4/5/6/7/8/9/1/2/3/4/5/6/7/8/9/1/2/3/4/"
               "5/6/7/8/9");
    /* Each would otherwise get the optional route, and run without a key. */
    EXPECT_ALL("ambiguous", "/a%2Fb", "/z/../a/b", "/A/c");
}

Test(routes, parameters_are_decoded)
{
    const idem_http_exchange *exchange =
        ASK(.target = "//accounts/a%2Fb+%zz/refunds?q", .key = "k");
    cr_assert_str_eq(idem_http_parameter(exchange, "account"), "a/b+%zz");
    cr_assert_null(idem_http_parameter(exchange, "accounts"));
    exchange = ASK(.method = "PUT", .target = "/files/a/b%20c", .key = "k");
    cr_assert_str_eq(idem_http_parameter(exchange, "path"), "a/b c");
}

Test(routes, renaming_a_parameter_keeps_the_records)
{
    ASK(.target = "/accounts/1/refunds", .key = "k");
    the.options.routes = &(idem_http_route){ .pattern = "POST /accounts/{id}/refunds/" };
    the.options.route_count = 1;
    fixture_open();
    EXPECT(ASK(.target = "/accounts/1/refunds", .key = "k"), 201, REPLAYED);
}

static void expect_refusal(idem_http_options options, const char *words)
{
    idem_http *http = the.http;
    idem_error error;
    cr_assert_eq(idem_http_open(&http, the.bus, &options, &error), IDEM_ERR_ARGUMENT, "%s", words);
    cr_assert(!http && strstr(error.message, words), "'%s' lacks '%s'", error.message, words);
}

#define REFUSED(words, change) \
    do { \
        idem_http_options options = the.options; \
        options.change; \
        expect_refusal(options, words); \
    } while (0)

Test(routes, route_that_cannot_work_fails_set_up)
{
    static const struct {
        idem_http_route route;
        const char *words;
    } cases[] = {
        { { .pattern = NULL }, "no pattern" },
        { { .pattern = "GET /a" }, "safe method" },
        { { .pattern = "POST,head /a" }, "safe method" },
        { { .pattern = "POTS /a" }, "any of POST" },
        { { .pattern = "POST|PUT /a" }, "any of POST" },
        { { .pattern = "POST a/b" }, "starts with '/'" },
        { { .pattern = "POST" }, "no path" },
        { { .pattern = "/a/:id" }, "braces" },
        { { .pattern = "/a/*" }, "braces" },
        { { .pattern = "/a/<id>" }, "braces" },
        { { .pattern = "/a/{id}.json" }, "braces" },
        { { .pattern = "/a/{id:[0-9]+}" }, "plain name" },
        { { .pattern = "/a/{}" }, "plain name" },
        { { .pattern = "/{a}/{a}" }, "one name" },
        { { .pattern = "/{a...}/b" }, "goes on" },
        { { .pattern = "/a//b" }, "empty" },
        { { .pattern = "/a?b=1" }, "in its path" },
        { { .pattern = "/a%20b" }, "in its path" },
        { { .pattern = "/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a" },
          "32" },
        { { .pattern = "/a", .keep = "5xx" }, "+5xx" },
        { { .pattern = "/a", .keep = "+600" }, "200 to 599" },
        { { .pattern = "/a", .key = 3 }, "key_rule" },
        { { .pattern = "/a", .rerun = 2 }, "rerun" },
        { { .pattern = "/a", .ttl_s = -1 }, "100 years" },
        { { .pattern = "/a", .key = IDEM_HTTP_KEY_FORWARDED, .ttl_s = 1 }, "no effect" },
        { { .pattern = "PATCH /TWIN/{b}/" }, "same requests" },
    };
    fixture_open();
    the.options.route_count = 2;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const idem_http_route routes[] = { { .pattern = "/twin/{a}" }, cases[i].route };
        REFUSED(cases[i].words, routes = routes);
    }
}

Test(routes, option_that_cannot_work_fails_set_up)
{
    fixture_open();
    REFUSED("idem_http_scope_shared", scope = NULL);
    REFUSED("route_count", route_count = 0);
    REFUSED("key_header", key_header = "Key: x");
    REFUSED("replayed_header", replayed_header = "X\r\nSet-Cookie");
    REFUSED("replayed_header", replayed_header = "Content-Length");
    REFUSED("together", kept_header_count = 1);
    the.options.kept_header_count = 2;
    REFUSED("cannot be set-cookie", kept_headers = ((const char *[]){ "ETag", "set-cookie" }));
    the.options.kept_header_count = 0;
    REFUSED("max_key_bytes", max_key_bytes = IDEM_KEY_MAX + 1);
    REFUSED("max_body_bytes", max_body_bytes = -1);
    REFUSED("max_response_bytes", max_response_bytes = IDEM_RESULT_MAX + 1);
    REFUSED("400 or 422", missing_key_status = 200);
    REFUSED("initialised", size = 3);
}

Test(routes, table_from_a_newer_header_is_read_by_its_own_size)
{
    struct {
        idem_http_route route;
        uint64_t newer;
    } table[] = { { { sizeof table[0], "/a" } }, { { sizeof table[0], "/b" } } };
    the.options.routes = &table[0].route;
    the.options.route_count = 2;
    EXPECT_ALL("POST /b", "/b");
    table[1].newer = 1;
    expect_refusal(the.options, "lacks");
}

Test(routes, request_that_makes_no_sense_never_passes)
{
    const idem_http_request sound = *request_of((asking){ .key = "k" });
    idem_http_request broken[] = { sound, sound, sound, sound };
    broken[0].size = 3;
    broken[1].method = NULL;
    broken[2].target = NULL;
    broken[3].headers = NULL;
    for (size_t i = 0; i <= 4; i++) {
        idem_http_exchange *exchange;
        cr_assert_eq(idem_http_begin(the.http, i < 4 ? &broken[i] : NULL, &exchange),
                     IDEM_HTTP_SEND);
        idem_http_finish(exchange, &the.response);
        EXPECT(exchange, 500, INTERNAL_ERROR);
        idem_http_end(exchange);
    }
}

static void serve(idem_http_route route)
{
    static idem_http_route served;
    served = route;
    the.options.routes = &served;
    the.options.route_count = 1;
    fixture_open();
}

Test(routes, moved_route_replays_what_its_stored_name_has)
{
    serve((idem_http_route){ .pattern = "POST /shops/{a}/pay/{b}" });
    EXPECT(ASK(.target = "/shops/x%20y/pay/2?q=1", .key = "k"), 201, STORED);
    EXPECT(ASK(.target = "/shops/1/pay/2/", .key = "slash"), 201, STORED);

    serve((idem_http_route){ .pattern = "PUT /v2/{till}/{shop}",
                             .name = "POST /shops/{shop}/pay/{till}" });
    EXPECT(ASK("PUT", "/v2/2/x%20y?q=1", "k"), 201, REPLAYED);
    EXPECT(ASK("PUT", "/v2/2/1/", "slash"), 201, REPLAYED);
    EXPECT(ASK("PUT", "/v2/3/x%20y?q=1", "k"), 422, KEY_REUSED);
    EXPECT(ASK("PUT", "/v2/2/x%20y?q=2", "k"), 422, KEY_REUSED);
    cr_assert_eq(the.runs, 2);
}

Test(routes, word_as_stored_name_follows_the_route_anywhere)
{
    serve((idem_http_route){ .pattern = "POST /a/{path...}", .name = "files" });
    EXPECT(ASK(.target = "/a/x/y", .key = "k"), 201, STORED);
    serve((idem_http_route){ .pattern = "POST /b/c/{path...}", .name = "files" });
    EXPECT(ASK(.target = "/b/c/x/y", .key = "k"), 201, REPLAYED);
    EXPECT(ASK(.target = "/b/c/x/z", .key = "k"), 422, KEY_REUSED);
    cr_assert_str_eq(route_of("POST", "/b/c/x"), "POST /files/{...}");

    idem_http *other;
    the.options.routes = &(idem_http_route){ .pattern = "/a/{id}", .name = "/b" };
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_http_open(&other, the.bus, &the.options, &error));
    CONTAINS(error.message, "must have the route's parameters");
}
