/* What each kind of request gets, on any store. */
#include "fixture.h"

#include <idem/store.h>

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

TestSuite(exchanges, .init = fixture_prepare, .fini = fixture_close, .timeout = 60);

Test(exchanges, retry_gets_the_stored_response_without_a_run)
{
    const idem_http_exchange *exchange = ASK(.key = "k");
    EXPECT(exchange, 201, STORED);
    cr_assert_str_eq(headers_of(exchange), "Content-Type: application/json\n");

    the.response.status = 200;
    exchange = ASK(.key = "\"k\"", .body = "{ \"amount\": 5 }");
    EXPECT(exchange, 201, REPLAYED);
    cr_assert_str_eq(headers_of(exchange),
                     "Content-Type: application/json\nIdempotent-Replayed: true\n");
    cr_assert_str_eq(body_of(exchange), "{\"id\":1}");
    cr_assert(the.runs == 1 && the.observed == 2);
    cr_assert_str_eq(the.last_target, "/payments");
}

Test(exchanges, different_request_is_refused_and_leaves_the_record)
{
    ASK(.key = "secret-key");
    const idem_http_exchange *exchange = ASK(.key = "secret-key", .body = "{\"amount\":6}");
    EXPECT(exchange, 422, KEY_REUSED);
    cr_assert_str_eq(headers_of(exchange), "Content-Type: application/problem+json\n");
    cr_assert_str_eq(body_of(exchange),
                     "{\"type\":\"about:blank\",\"title\":\"Unprocessable Content\",\"status\":422,"
                     "\"code\":\"key_reused\",\"detail\":\"The idempotency key was already used "
                     "for a different request.\"}");
    EXPECT(ASK(.key = "secret-key", .target = "/payments?x=1"), 422, KEY_REUSED);
    EXPECT(ASK(.key = "secret-key"), 201, REPLAYED);
    cr_assert_eq(the.runs, 1);
}

Test(exchanges, duplicate_of_a_running_request_is_told_when_to_retry)
{
    idem_http_exchange *first = HOLD(.key = "k");
    const idem_http_exchange *second = ASK(.key = "k");
    EXPECT(second, 409, IN_PROGRESS);
    cr_assert(strstr(headers_of(second), "Retry-After: 1\n"));
    EXPECT(ASK(.key = "k", .body = "{}"), 422, KEY_REUSED);

    idem_http_finish(first, &the.response);
    idem_http_end(first);
    EXPECT(ASK(.key = "k"), 201, REPLAYED);
}

static void *finish_soon(void *exchange)
{
    test_sleep_ms(30);
    idem_http_finish(exchange, &the.response);
    return NULL;
}

Test(exchanges, duplicate_can_wait_for_a_finish_on_another_thread)
{
    the.options.wait_ms = 30000;
    the.options.observer = NULL;
    idem_http_exchange *first = HOLD(.key = "k"), *second;
    pthread_t thread;
    pthread_create(&thread, NULL, finish_soon, first);
    cr_assert_eq(idem_http_begin(the.http, request_of((asking){ .key = "k" }), &second),
                 IDEM_HTTP_SEND);
    pthread_join(thread, NULL);
    EXPECT(second, 201, REPLAYED);
    EXPECT(first, 201, STORED);
    idem_http_end(first);
    idem_http_end(second);
}

Test(exchanges, record_belongs_to_scope_method_and_route)
{
    EXPECT(ASK(.key = "k", .target = "/accounts/1/refunds"), 201, STORED);
    EXPECT(ASK(.key = "k", .target = "/accounts/1/refunds", .user = "bob"), 201, STORED);
    EXPECT(ASK(.key = "k", .target = "/accounts/1/refunds", .method = "PATCH"), 201, STORED);
    EXPECT(ASK(.key = "k"), 201, STORED);
    EXPECT(ASK(.key = "k", .target = "/accounts/2/refunds"), 422, KEY_REUSED);
    EXPECT(ASK(.key = "nk", .user = "an"), 201, STORED);
    EXPECT(ASK(.key = "K"), 201, STORED);
}

Test(exchanges, only_a_status_that_says_nothing_happened_frees_the_key)
{
    enum { KEPT = IDEM_HTTP_STORED, FREED = IDEM_HTTP_RELEASED, UNKNOWN = IDEM_HTTP_ABANDONED };
    static const idem_http_header retry_after = { "retry-after", "5" };
    static const struct {
        int status;
        int outcome;
        const idem_http_header *header;
        const char *target;
    } cases[] = { { 200, KEPT },
                  { 303, KEPT },
                  { 400, KEPT },
                  { 403, KEPT },
                  { 409, KEPT },
                  { 499, KEPT },
                  { 401, FREED },
                  { 408, FREED },
                  { 425, FREED },
                  { 428, FREED },
                  { 429, FREED },
                  { 503, FREED },
                  { 500, UNKNOWN },
                  { 501, UNKNOWN },
                  { 502, UNKNOWN },
                  { 504, UNKNOWN },
                  { 599, UNKNOWN },
                  { 409, FREED, &retry_after },
                  { 413, FREED, &retry_after },
                  { 202, KEPT, &retry_after },
                  { 301, KEPT, &retry_after },
                  { 504, UNKNOWN, &retry_after },
                  { 404, FREED, NULL, "/jobs" },
                  { 503, KEPT, NULL, "/jobs" },
                  { 504, KEPT, NULL, "/jobs" },
                  { 429, FREED, NULL, "/jobs" },
                  { 504, FREED, NULL, "/contrary" },
                  { 503, KEPT, NULL, "/contrary" },
                  { 428, KEPT, NULL, "/contrary" },
                  { 409, KEPT, &retry_after, "/contrary" } };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char key[8];
        snprintf(key, sizeof key, "%zu", i);
        const asking asked = { .key = key, .target = cases[i].target };
        the.runs = 0;
        the.response.status = cases[i].status;
        the.response.headers = cases[i].header;
        the.response.header_count = cases[i].header != NULL;
        const idem_http_exchange *first = ask(asked);
        cr_assert_eq(first->outcome, cases[i].outcome, "case %zu", i);
        cr_assert_eq(first->response->status, cases[i].status, "case %zu", i);
        cr_assert_eq((int)ask(asked)->outcome,
                     cases[i].outcome == KEPT    ? IDEM_HTTP_REPLAYED
                     : cases[i].outcome == FREED ? IDEM_HTTP_RELEASED
                                                 : IDEM_HTTP_OUTCOME_UNKNOWN,
                     "case %zu", i);
        cr_assert_eq(the.runs, cases[i].outcome == FREED ? 2 : 1, "case %zu", i);
    }
}

Test(exchanges, route_that_may_rerun_follows_a_504_with_its_second_attempt)
{
    the.response.status = 504;
    EXPECT(ASK(.key = "k", .target = "/reruns"), 504, ABANDONED);
    EXPECT(ASK(.key = "k", .target = "/reruns", .body = "{}"), 422, KEY_REUSED);
    the.response.status = 201;
    cr_assert_eq(ASK(.key = "k", .target = "/reruns")->attempt, 2);
    EXPECT(ASK(.key = "k", .target = "/reruns"), 201, REPLAYED);
}

Test(exchanges, handler_can_decide_for_one_response)
{
    the.response.ending = IDEM_HTTP_RELEASE;
    EXPECT(ASK(.key = "k"), 201, RELEASED);
    the.response.status = 502;
    the.response.ending = IDEM_HTTP_STORE;
    EXPECT(ASK(.key = "k"), 502, STORED);
    EXPECT(ASK(.key = "k"), 502, REPLAYED);

    the.response.ending = IDEM_HTTP_ABANDON;
    EXPECT(ASK(.key = "doubt"), 502, ABANDONED);
    const idem_http_exchange *retry = ASK(.key = "doubt");
    EXPECT(retry, 500, OUTCOME_UNKNOWN);
    cr_assert(strstr(body_of(retry), "outcome is unknown"));
    cr_assert_eq(the.runs, 3);
}

Test(exchanges, unfinished_attempt_is_unknown_unless_the_route_reruns)
{
    idem_http_end(HOLD(.key = "k"));
    cr_assert_eq(the.last_outcome, IDEM_HTTP_ABANDONED);
    EXPECT(ASK(.key = "k"), 500, OUTCOME_UNKNOWN);

    idem_http_exchange *first = HOLD(.key = "k", .target = "/jobs");
    char derived[33];
    snprintf(derived, sizeof derived, "%s", idem_http_derive_key(first, "bank"));
    cr_assert(first->attempt == 1 && strlen(derived) == 32);
    idem_http_end(first);

    idem_http_exchange *second = HOLD(.key = "k", .target = "/jobs");
    cr_assert_eq(second->attempt, 2);
    cr_assert_str_eq(idem_http_derive_key(second, "bank"), derived);
    cr_assert_str_neq(idem_http_derive_key(second, "mail"), derived);
    idem_http_finish(second, &the.response);
    idem_http_end(second);
    EXPECT(ASK(.key = "k", .target = "/jobs"), 201, REPLAYED);
}

Test(exchanges, binary_body_replays_byte_for_byte)
{
    static unsigned char body[200000];
    for (size_t i = 0; i < sizeof body; i++)
        body[i] = (unsigned char)(i * 7);
    the.response.body = body;
    the.response.body_size = sizeof body;
    ASK(.key = "k");
    const idem_http_response *replayed = ASK(.key = "k")->response;
    cr_assert(replayed->body_size == sizeof body && memcmp(replayed->body, body, sizeof body) == 0);

    the.response = (idem_http_response){ .status = 204 };
    ASK(.key = "empty");
    const idem_http_exchange *empty = ASK(.key = "empty");
    EXPECT(empty, 204, REPLAYED);
    cr_assert_eq(empty->response->body_size, 0);
}

Test(exchanges, response_is_recorded_before_it_is_sent_even_with_early_reply)
{
    the.bus_options.early_reply = 1;
    the.options.require_record = 1;
    EXPECT(ASK(.key = "k"), 201, STORED);
    cr_assert_eq(idem_bus_count(the.bus, IDEM_NOTICE_RECORDED), 1);
}

typedef struct submitted {
    idem_http_exchange *running;
    idem_http_exchange *sent;
} submitted;

static void note_step(void *context, idem_http_exchange *exchange, idem_http_step step)
{
    submitted *const request = context;
    idem_http_exchange **const slot = step == IDEM_HTTP_RUN ? &request->running : &request->sent;
    cr_assert_null(*slot);
    *slot = exchange;
}

static idem_loop *open_loop(uint64_t max_in_flight)
{
    idem_loop *loop;
    fixture_open();
    cr_assert_eq(idem_loop_open(&loop, the.bus,
                                &(idem_loop_options){ .max_in_flight = max_in_flight }, NULL),
                 IDEM_OK);
    return loop;
}

static void submit(idem_loop *loop, asking asked, submitted *request)
{
    *request = (submitted){ 0 };
    cr_assert(idem_http_submit(the.http, loop, request_of(asked), note_step, request));
}

static idem_http_exchange *await(idem_loop *loop, idem_http_exchange *const *slot)
{
    while (!*slot) {
        poll(&(struct pollfd){ idem_loop_fd(loop), POLLIN, 0 }, 1, idem_loop_timeout_ms(loop));
        idem_loop_process(loop);
    }
    return *slot;
}

Test(exchanges, loop_runs_once_and_replays_to_a_waiting_duplicate)
{
    the.options.wait_ms = 30000;
    idem_loop *loop = open_loop(0);
    submitted first, second;
    cr_assert_not(idem_http_submit(the.http, loop, request_of((asking){ .method = "GET" }),
                                   note_step, &first));
    submit(loop, (asking){ .key = "k" }, &first);
    cr_assert_null(first.running);
    await(loop, &first.running);
    submit(loop, (asking){ .key = "k" }, &second);

    pthread_t thread;
    pthread_create(&thread, NULL, finish_soon, first.running);
    EXPECT(await(loop, &first.sent), 201, STORED);
    cr_assert_eq(idem_bus_count(the.bus, IDEM_NOTICE_RECORDED), 1);
    EXPECT(await(loop, &second.sent), 201, REPLAYED);
    cr_assert_null(second.running);
    pthread_join(thread, NULL);
    idem_http_end(first.sent);
    idem_http_end(second.sent);
    idem_loop_close(loop);
}

Test(exchanges, full_loop_refuses_at_once_and_closing_waits_for_the_rest)
{
    idem_loop *loop = open_loop(1);
    submitted first, second;
    submit(loop, (asking){ .target = "/notes" }, &first);
    submit(loop, (asking){ .key = "k" }, &second);
    EXPECT(second.sent, 503, OVERLOADED);
    idem_http_end(second.sent);

    pthread_t thread;
    pthread_create(&thread, NULL, finish_soon, await(loop, &first.running));
    idem_loop_close(loop);
    pthread_join(thread, NULL);
    EXPECT(first.sent, 201, UNPROTECTED);
    idem_http_end(first.sent);
    EXPECT(ASK(.key = "k"), 201, STORED);
}

Test(exchanges, ending_a_submitted_run_abandons_its_key)
{
    idem_loop *loop = open_loop(0);
    submitted request;
    submit(loop, (asking){ .key = "k" }, &request);
    idem_http_end(await(loop, &request.running));
    idem_loop_close(loop);
    cr_assert_null(request.sent);
    EXPECT(ASK(.key = "k"), 500, OUTCOME_UNKNOWN);
}

Test(exchanges, ending_between_finish_and_callback_records_the_response)
{
    idem_loop *loop = open_loop(0);
    submitted request;
    submit(loop, (asking){ .key = "k" }, &request);
    idem_http_finish(await(loop, &request.running), &the.response);
    idem_http_end(request.running);
    idem_loop_close(loop);
    cr_assert_null(request.sent);
    EXPECT(ASK(.key = "k"), 201, REPLAYED);
}

static void grant_slowly(idem_connection *connection, idem_op *const *ops, size_t count,
                         uint64_t timeout_ms)
{
    (void)connection, (void)timeout_ms;
    test_sleep_ms(30);
    const idem_record own = { IDEM_RECORD_FORMAT, IDEM_RECORD_PENDING, .attempt = 1, .name = "" };
    for (size_t i = 0; i < count; i++)
        idem_op_answer(ops[i], IDEM_VERDICT_GRANTED, &own, 0);
}

static void close_nothing(idem_store *store)
{
    (void)store;
}

Test(exchanges, store_that_is_slower_than_the_lease_runs_no_handler)
{
    static const idem_store_methods methods = { sizeof methods, grant_slowly, close_nothing };
    static idem_store store = { &methods };
    REQUIRE(idem_bus_open_store(&the.bus, &store, &(idem_bus_options){ .lease_ms = 10 }, NULL) ==
            IDEM_OK);
    cr_assert_eq(ASK(.key = "blocking")->response->status, 503);
    cr_assert_eq(the.runs, 0);

    idem_loop *loop = open_loop(0);
    submitted request;
    submit(loop, (asking){ .key = "submitted" }, &request);
    cr_assert_eq(await(loop, &request.sent)->response->status, 503);
    cr_assert_null(request.running);
    idem_http_end(request.sent);
    idem_loop_close(loop);
}
