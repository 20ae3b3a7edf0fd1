/* What is kept of a response, and what happens when it cannot be. */
#include "fixture.h"
#include "http/exchange.h"
#include "support/allocations.h"

#include <idem/testing.h>

#include <stdio.h>
#include <stdlib.h>

TestSuite(responses, .init = fixture_prepare, .fini = fixture_close);

static const idem_http_header many[] = {
    { "Link", "<a>" },
    { "Set-Cookie", "s=1" },
    { "content-TYPE", "text/plain" },
    { "X-Hop", "1" },
    { "Date", "today" },
    { "Connection", "close, x-hop" },
    { "Server", "mine" },
    { "Content-Length", "8" },
    { "Keep-Alive", "timeout=5" },
    { "Transfer-Encoding", "chunked" },
    { "Idempotent-Replayed", "false" },
    { "X-Odd", " caf\xe9\t\"x\" " },
    { "X-Empty", "" },
    { "link", "<b>" },
};

Test(responses, headers_replay_as_given_except_those_of_one_connection)
{
    the.response.headers = many;
    the.response.header_count = sizeof many / sizeof *many;
    cr_assert_eq(ASK(.key = "k")->response->header_count, the.response.header_count);
    cr_assert_str_eq(headers_of(ASK(.key = "k")),
                     "Link: <a>\ncontent-TYPE: text/plain\nX-Odd:  caf\xe9\t\"x\" \nX-Empty: \n"
                     "link: <b>\nIdempotent-Replayed: true\n");

    the.options.kept_headers = (const char *[]){ "LINK" };
    the.options.kept_header_count = 1;
    fixture_open();
    ASK(.key = "listed");
    cr_assert_str_eq(headers_of(ASK(.key = "listed")),
                     "Link: <a>\ncontent-TYPE: text/plain\nlink: <b>\nIdempotent-Replayed: true\n");
}

Test(responses, finish_copies_the_response)
{
    char text[] = "mine";
    idem_http_header header = { text, text };
    idem_http_exchange *exchange = HOLD(.key = "k");
    idem_http_finish(exchange, &(idem_http_response){ 0, 200, 0, &header, 1, text, 4 });
    memset(text, 'x', 4);
    idem_http_finish(exchange, &the.response);
    cr_assert_str_eq(headers_of(exchange), "mine: mine\n");
    cr_assert_str_eq(body_of(exchange), "mine");
    idem_http_end(exchange);
    EXPECT(ASK(.key = "k"), 200, REPLAYED);
}

Test(responses, streamed_or_oversized_one_is_sent_but_not_replayed)
{
    the.response.streamed = 1;
    EXPECT(ASK(.key = "streamed"), 201, NOT_KEPT);
    const idem_http_exchange *retry = ASK(.key = "streamed");
    EXPECT(retry, 500, UNREPLAYABLE);
    cr_assert(strstr(body_of(retry), "already ran") && strstr(retry->cause, "streamed"));

    void *body = calloc(1, IDEM_RESULT_MAX);
    the.response =
        (idem_http_response){ .status = 200, .body = body, .body_size = IDEM_RESULT_MAX };
    const idem_http_exchange *first = ASK(.key = "large");
    EXPECT(first, 200, NOT_KEPT);
    cr_assert_eq(first->response->body_size, IDEM_RESULT_MAX);
    EXPECT(ASK(.key = "large"), 500, UNREPLAYABLE);

    the.options.max_response_bytes = 1000;
    fixture_open();
    the.response.body_size = 900;
    EXPECT(ASK(.key = "900"), 200, STORED);
    the.response.body_size = 1001;
    EXPECT(ASK(.key = "1001"), 200, NOT_KEPT);
    cr_assert_eq(the.runs, 4);
    free(body);
}

Test(responses, header_that_would_split_the_response_is_never_sent_and_never_rerun)
{
    static const idem_http_header bad[] = {
        { "Location", "/a\r\nSet-Cookie: x" },
        { "Location", "/a\n" },
        { "A\r\nB", "x" },
        { "A: b", "x" },
        { "", "x" },
        { NULL, "x" },
        { "A", NULL },
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        const char key[] = { (char)('a' + i), 0 };
        the.response.headers = &bad[i];
        const idem_http_exchange *first = ASK(.key = key);
        EXPECT(first, 500, RESPONSE_INVALID);
        cr_assert_str_eq(headers_of(first), "Content-Type: application/problem+json\n");
        EXPECT(ASK(.key = key), 500, UNREPLAYABLE);
    }
    the.response = (idem_http_response){ 0 };
    EXPECT(ASK(.key = "no-status"), 500, RESPONSE_INVALID);
    EXPECT(ASK(.key = "no-status"), 500, OUTCOME_UNKNOWN);
}

Test(responses, body_over_the_limit_is_refused)
{
    the.options.max_body_bytes = 4;
    EXPECT(ASK(.key = "k", .body = "12345"), 413, BODY_TOO_LARGE);
    EXPECT(ASK(.key = "k", .body = "1234"), 201, STORED);
}

Test(responses, body_that_the_server_had_no_room_for_leaves_the_key_unused)
{
    idem_http_request request = *request_of((asking){ .key = "k" });
    request.body = NULL;
    idem_http_exchange *exchange;
    cr_assert_eq(idem_http_begin(the.http, &request, &exchange), IDEM_HTTP_SEND);
    EXPECT(exchange, 503, OVERLOADED);
    idem_http_end(exchange);
    EXPECT(ASK(.key = "k"), 201, STORED);
}

Test(responses, unreachable_store_stops_the_handler_and_keeps_its_details)
{
    fixture_open();
    idem_testing_fail_store(the.bus, true);
    const idem_http_exchange *exchange = ASK(.key = "k");
    EXPECT(exchange, 503, STORE_UNAVAILABLE);
    cr_assert(*exchange->cause && !strstr(body_of(exchange), exchange->cause));
    cr_assert(strstr(headers_of(exchange), "Retry-After: 1\n"));
    cr_assert_eq(the.runs, 0);
}

static void expect_unrecorded(const char *key, int status)
{
    idem_http_exchange *exchange = HOLD(.key = key);
    idem_testing_fail_store(the.bus, true);
    idem_http_finish(exchange, &the.response);
    EXPECT(exchange, status, NOT_RECORDED);
    idem_http_end(exchange);
    idem_testing_fail_store(the.bus, false);
    EXPECT(ASK(.key = key), 201, REPLAYED);
}

Test(responses, failed_recording_sends_the_real_response_or_503_and_is_retried)
{
    expect_unrecorded("k", 201);
    the.options.require_record = 1;
    fixture_open();
    expect_unrecorded("strict", 503);
}

Test(responses, record_lasts_for_its_routes_ttl)
{
    ASK(.key = "k");
    ASK(.key = "k", .target = "/jobs");
    idem_testing_advance_clock(the.bus, 590 * 1000);
    EXPECT(ASK(.key = "k", .target = "/jobs"), 201, REPLAYED);
    idem_testing_advance_clock(the.bus, 11 * 1000);
    EXPECT(ASK(.key = "k", .target = "/jobs"), 201, STORED);
    EXPECT(ASK(.key = "k"), 201, REPLAYED);
}

static void respond_plainly(void *context, const idem_http_exchange *exchange,
                            idem_http_response *problem)
{
    (void)context;
    static const idem_http_header split = { "A", "b\r\nC: d" };
    problem->status += 1;
    problem->body = idem_http_outcome_name(exchange->outcome);
    problem->body_size = strlen(problem->body);
    if (exchange->outcome == IDEM_HTTP_KEY_INVALID)
        problem->headers = &split;
}

Test(responses, responder_can_be_replaced_but_cannot_inject_headers)
{
    the.options.responder = respond_plainly;
    const idem_http_exchange *exchange = ASK(.key = NULL);
    EXPECT(exchange, 401, KEY_MISSING);
    cr_assert_str_eq(body_of(exchange), "key_missing");
    exchange = ASK(.key = "");
    EXPECT(exchange, 400, KEY_INVALID);
    cr_assert(strstr(exchange->cause, "line break"));
    EXPECT(ASK(.key = "k"), 201, STORED);
}

Test(responses, every_problem_is_whole_json)
{
    idem_http_exchange *exchange = HOLD(.target = "/notes");
    for (idem_http_outcome outcome = IDEM_HTTP_KEY_MISSING; outcome <= IDEM_HTTP_INTERNAL_ERROR;
         outcome++) {
        idem_exchange_refuse(IDEM_EXCHANGE_OF(exchange), outcome, NULL);
        int status, end = 0;
        char code[32];
        sscanf(
            body_of(exchange),
            "{\"type\":\"about:blank\",\"title\":\"%*[^\"]\",\"status\":%d,\"code\":\"%31[^\"]\","
            "\"detail\":\"%*[^\"\\]\"}%n",
            &status, code, &end);
        cr_assert(end == (int)exchange->response->body_size &&
                  status == exchange->response->status);
        cr_assert_str_eq(code, idem_http_outcome_name(outcome));
    }
    idem_http_end(exchange);
}

#define GOLDEN \
    "\x86\xa4" \
    "body\xc4\x08{\"id\":1}\xa9" \
    "body_size\x08\xa6" \
    "format\x01\xac" \
    "header_count\x01\xa7" \
    "headers\x91\x92\xac" \
    "Content-Type\xb0" \
    "application/json\xa6" \
    "status\xcc\xc9"

/* Record `outcome` for a new key, and retry. */
static const idem_http_exchange *replay_of(idem_bytes outcome)
{
    static char key[16];
    static int count;
    snprintf(key, sizeof key, "%d", count++);
    idem_http_exchange *exchange = HOLD(.key = key);
    idem_exchange_ran(IDEM_EXCHANGE_OF(exchange), IDEM_ENDING_RESULT, outcome);
    idem_http_end(exchange);
    const idem_http_exchange *retry = ASK(.key = key);
    cr_assert_eq(the.runs, 0);
    return retry;
}

Test(responses, stored_form_and_record_id_are_pinned)
{
    the.bus_options.name_space = "golden";
    idem_http_exchange *exchange = HOLD(.key = "k", .target = "/accounts/7/refunds");
    idem_http_finish(exchange, &the.response);
    const idem_bytes stored = IDEM_EXCHANGE_OF(exchange)->outcome;
    cr_assert(stored.size == BYTES(GOLDEN).size && memcmp(stored.data, GOLDEN, stored.size) == 0);
    cr_assert_arr_eq(exchange->id.bytes,
                     "\x74\xaf\x83\x56\xd0\x82\xae\x6b\x40\xf8\x69\xd7\x9b\x4a\xed\x52", 16);
    idem_http_end(exchange);

    cr_assert_str_eq(body_of(replay_of(BYTES(GOLDEN))), "{\"id\":1}");
    /* As an operator would write it, when resolving an abandoned attempt. */
    EXPECT(replay_of(BYTES("\x83\xa6"
                           "format\x01\xa6"
                           "status\xcc\xc8\xa4"
                           "body\xa2ok")),
           200, REPLAYED);
}

Test(responses, status_that_allows_no_body_gets_none)
{
    cr_assert_str_empty(body_of(replay_of(BYTES("\x83\xa6"
                                                "format\x01\xa6"
                                                "status\xcc\xcd\xa4"
                                                "body\xa2ok"))));
    static const int statuses[] = { 204, 205, 304 };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) {
        const char key[] = { (char)('a' + i), 0 };
        the.response.status = statuses[i];
        cr_assert_str_empty(body_of(ASK(.key = key)));
        EXPECT(ASK(.key = key), statuses[i], REPLAYED);
        cr_assert_str_empty(body_of(ASK(.key = key)));
    }
}

Test(responses, corrupt_record_is_unreplayable_and_runs_nothing)
{
    const idem_bytes corrupt[] = {
        BYTES("\x80"),
        BYTES("\x93\x01\x07\xa1x"),
        BYTES(GOLDEN "\x00"),
        BYTES("\x83\xa6"
              "format\x02\xa6"
              "status\xcc\xc8\xa4"
              "body\xa0"),
        BYTES("\x83\xa6"
              "format\x01\xa6"
              "status\x64\xa4"
              "body\xa0"),
        BYTES("\x82\xa6"
              "format\x01\xa6"
              "status\xcc\xc8"),
        BYTES("\x84\xa6"
              "format\x01\xa6"
              "status\xcc\xc8\xa4"
              "body\xa0\xa7"
              "headers\x91\x92\xa1X\xa3y\nz"),
        BYTES("\x84\xa6"
              "format\x01\xa6"
              "status\xcc\xc8\xa4"
              "body\xa0\xa7"
              "headers\x91\x92\xa1X\xc0"),
        BYTES("\x84\xa6"
              "format\x01\xa6"
              "status\xcc\xc8\xa4"
              "body\xa0\xa7"
              "headers\xdd\xff\xff\xff\xff"),
    };
    for (size_t i = 0; i < sizeof corrupt / sizeof *corrupt; i++)
        cr_assert_eq(replay_of(corrupt[i])->outcome, IDEM_HTTP_UNREPLAYABLE, "case %zu", i);
    for (size_t size = 1; size < BYTES(GOLDEN).size; size++)
        EXPECT(replay_of((idem_bytes){ BYTES(GOLDEN).data, size }), 500, UNREPLAYABLE);
}

Test(responses, no_failed_allocation_causes_a_second_run_or_a_wrong_replay)
{
    static char body[4000];
    the.response.body = memset(body, 'b', sizeof body);
    the.response.body_size = sizeof body;
    the.options.observer = NULL;
    ASK(.method = "GET");

    bool met_fault = true;
    for (long n = 1; met_fault; n++) {
        char key[24];
        snprintf(key, sizeof key, "%ld", n);
        const idem_http_request *request =
            request_of((asking){ .key = key, .target = "/payments?a" });
        idem_http *other;
        allocations.fail_at = allocations.count + n;
        const idem_status opened = idem_http_open(&other, the.bus, &the.options, NULL);
        idem_http_close(other);

        int runs = 0;
        bool sound = opened == IDEM_OK || opened == IDEM_ERR_MEMORY;
        for (int attempt = 0; attempt < 3; attempt++) {
            idem_http_exchange *exchange;
            if (idem_http_begin(the.http, request, &exchange) == IDEM_HTTP_RUN && ++runs)
                idem_http_finish(exchange, &the.response);
            const idem_http_response *sent = exchange->response;
            sound &=
                sent->status >= 500 || (sent->status == 201 && sent->body_size == sizeof body &&
                                        memcmp(sent->body, body, sizeof body) == 0);
            idem_http_end(exchange);
        }
        met_fault = allocations.count >= allocations.fail_at;
        allocations.fail_at = 0;
        cr_assert(sound && runs == 1, "allocation %ld: %d runs", n, runs);
    }
}
