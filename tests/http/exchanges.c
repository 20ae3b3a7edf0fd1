/* What each kind of request gets, on any store. */
#include "fixture.h"

#include "base/hex.h"
#include "bus/engine.h"
#include "bus/round_trip.h"
#include "http/settings.h"

#include <idem/records.h>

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

Test(exchanges, abandoned_request_is_resolved_with_a_response_and_nothing_else)
{
    the.response.status = 502;
    const idem_digest id = ASK(.key = "k")->id;
    idem_http_response found = IDEM_HTTP_RESPONSE_INIT;
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_record_reject(the.bus, &id, 1, "no", &error));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_http_resolve(the.http, &id, &found, &error));
    found.status = 201, found.body = "paid", found.body_size = 4;
    EXPECT_STATUS(IDEM_OK, idem_http_resolve(the.http, &id, &found, &error));
    const idem_http_exchange *retry = ASK(.key = "k");
    EXPECT(retry, 201, REPLAYED);
    CHECK(!strcmp(body_of(retry), "paid") && the.runs == 1);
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

Test(exchanges, large_body_is_fingerprinted_off_the_loop_and_closing_waits_for_it)
{
    static char body[2 << 20];
    memset(body, ' ', sizeof body - 1);
    body[0] = '1';
    idem_loop *loop = open_loop(0);
    submitted first, same, other;
    submit(loop, (asking){ .key = "k", .body = body }, &first);
    idem_http_finish(await(loop, &first.running), &the.response);
    EXPECT(await(loop, &first.sent), 201, STORED);
    EXPECT(ASK(.key = "k", .body = "1"), 201, REPLAYED);

    /* The loop serves another while that thread is held up. */
    pthread_mutex_lock(&the.http->large_body);
    submit(loop, (asking){ .key = "k", .body = body }, &same);
    submit(loop, (asking){ .key = "k", .body = "2" }, &other);
    EXPECT(await(loop, &other.sent), 422, KEY_REUSED);
    cr_assert_null(same.sent);
    pthread_mutex_unlock(&the.http->large_body);
    idem_loop_close(loop);
    EXPECT(same.sent, 201, REPLAYED);
    idem_http_end(first.sent);
    idem_http_end(same.sent);
    idem_http_end(other.sent);
}

#define PLAIN "{\"to\":\"Ren\xc3\xa9 a/b\"}"
#define ESCAPED "{\"to\":\"Ren\\u00e9 a\\/b\"}"
#define ANOTHER "{\"to\":\"Ren\\u00e8 a\\/b\"}"
#define UPPER "0190F3A2-7C1E-7ABC-9DEF-00000000000"
#define MIXED "0190f3a2-7C1E-7abc-9def-00000000000"
#define LOWER "0190f3a2-7c1e-7abc-9def-00000000000"

static idem_bytes first_byte_of_a_note(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    return (idem_bytes){ strcmp(exchange->name, "POST /notes") ? NULL : exchange->request->body,
                         1 };
}

Test(exchanges, retry_may_escape_its_json_and_spell_its_uuid_another_way)
{
    the.options.fingerprint = first_byte_of_a_note;
    static const char *const keys[] = { UPPER "0", LOWER "0", "\"" MIXED "0\"", UPPER "0" };
    for (size_t i = 0; i < 4; i++) {
        const idem_http_outcome outcome = i == 0 ? IDEM_HTTP_STORED : IDEM_HTTP_REPLAYED;
        cr_assert_eq(ASK(.key = keys[i], .body = i % 2 ? PLAIN : ESCAPED)->outcome, outcome);
        cr_assert_eq(ASK(.key = keys[i], .target = "/notes")->outcome, outcome);
        EXPECT(ASK(.key = keys[i], .body = ANOTHER), 422, KEY_REUSED);
    }
    cr_assert_eq(the.runs, 2);

    idem_http_exchange *upper = HOLD(.key = UPPER "0", .target = "/commands");
    idem_http_exchange *lower = HOLD(.key = LOWER "0", .target = "/commands");
    cr_assert_str_eq(upper->key, UPPER "0");
    cr_assert_str_eq(idem_http_derive_key(upper, "bank"), idem_http_derive_key(lower, "bank"));
    idem_http_end(upper);
    idem_http_end(lower);
}

/* What release 0.1 stored for ann's requests, in the name space "golden". */
static const struct {
    const char *id, *fingerprint;
} records_of_0_1[] = {
    /* "plain", PLAIN */
    { "8a542caad5400b40a30dec55b6b78e3e", "5a1a1e72dc6c94b6b136349b1baa72de" },
    /* "escaped", ESCAPED */
    { "64b2493475976a4f4dbee4f2236677aa", "4ea666e6160ef7caf53294da4c4155ec" },
    /* UPPER "1", PLAIN */
    { "adcc3a580c860539140813a08d922b07", "52d75a8cdb1ae5c7791b0f262c080586" },
    /* UPPER "2", ESCAPED */
    { "ecb467ec02de8cca88a19126e33896fb", "1cd0dce90ac9b53c015caf18df73ed46" },
    /* LOWER "3", ESCAPED */
    { "2906c82f4f84afda61f50182124078fb", "cf075cd3aaba103538fd10b978640697" },
    /* MIXED "4", PLAIN */
    { "9eafd495709c0c644f31be32699b3ba1", "cf383f55ec5dabfb72be3803c3e160c8" },
    /* UPPER "5", PLAIN, to /notes */
    { "a7e8655c904a1b22ac3574ca316e629d", "70eb159f4538e40d07bfd9a16e97ef3e" },
    /* UPPER "6", ESCAPED, to /reruns */
    { "d3253fa42d094ed17be4dca288d680e2", "abac0d63a461d945a015ae34240b033e" },
    /* "escaped", ESCAPED, to /reruns */
    { "9e1d94818dee7ce76933bfc9976b2a79", "691b21ed6b767a8aa5f292e6d6f21fd5" },
    /* UPPER "7", PLAIN, to /reruns */
    { "71ca171cdd6c86055a94f1c565a90609", "d7358deabfec16238614ce9e7333bba6" },
};
#define RESPONSE_OF_0_1 \
    "\x86\xa4" \
    "body\xc4\x03" \
    "0.1\xa9" \
    "body_size\x03\xa6" \
    "format\x01\xac" \
    "header_count\x00\xa7" \
    "headers\x90\xa6" \
    "status\xcc\xc8"

static void step_record_of_0_1(size_t index, idem_op_kind kind)
{
    idem_arena memory = { 0 };
    idem_op op = { kind,
                   .force = true,
                   .owner = kind == IDEM_OP_FORGET ? 0 : 77,
                   .lease_ms = 60000,
                   .ttl_ms = 600000,
                   .name = "",
                   .outcome = kind == IDEM_OP_COMPLETE ? BYTES(RESPONSE_OF_0_1) : (idem_bytes){ 0 },
                   .memory = &memory,
                   .error = &error };
    for (size_t i = 0; i < sizeof op.id; i++) {
        op.id.bytes[i] = (uint8_t)idem_hex_byte(records_of_0_1[index].id + 2 * i);
        op.fingerprint.bytes[i] = (uint8_t)idem_hex_byte(records_of_0_1[index].fingerprint + 2 * i);
    }
    idem_pool_execute(&the.bus->engine->pool, &(idem_op *){ &op }, 1);
    idem_arena_free(&memory);
}

/* Without a loop, it blocks. The caller ends the exchange. */
static idem_http_exchange *begin_on(idem_loop *loop, asking asked, submitted *request)
{
    *request = (submitted){ 0 };
    if (!loop) {
        idem_http_begin(the.http, request_of(asked), &request->sent);
        return request->sent;
    }
    submit(loop, asked, request);
    AWAIT_FOR(30000, request->running || request->sent, idem_loop_process(loop));
    return request->running ? request->running : request->sent;
}

static void expect_outcome(idem_loop *loop, asking asked, idem_http_outcome outcome)
{
    submitted request;
    idem_http_exchange *exchange = begin_on(loop, asked, &request);
    cr_assert(exchange->response && exchange->outcome == outcome, "%s, %s: %s", asked.key,
              asked.body,
              exchange->response ? idem_http_outcome_name(exchange->outcome) : "it ran");
    cr_assert(outcome != IDEM_HTTP_REPLAYED || strcmp(body_of(exchange), "0.1") == 0);
    idem_http_end(exchange);
}

static void expect_records_of_0_1_to_count(idem_loop *loop)
{
    static const asking retries[] = { { .key = "plain", .body = PLAIN },
                                      { .key = "plain", .body = ESCAPED },
                                      { .key = "escaped", .body = ESCAPED },
                                      { .key = UPPER "1", .body = PLAIN },
                                      { .key = UPPER "1", .body = ESCAPED },
                                      { .key = UPPER "2", .body = ESCAPED },
                                      { .key = LOWER "3", .body = ESCAPED },
                                      { .key = UPPER "3", .body = ESCAPED },
                                      { .key = MIXED "4", .body = PLAIN },
                                      { .key = UPPER "5", .body = PLAIN, .target = "/notes" } };
    for (int done = 0; done < 2; done++) {
        for (size_t i = 0; i < 7; i++)
            step_record_of_0_1(i, done ? IDEM_OP_COMPLETE : IDEM_OP_CLAIM);
        for (size_t i = 0; i < sizeof retries / sizeof *retries; i++) {
            asking asked = retries[i];
            expect_outcome(loop, asked, done ? IDEM_HTTP_REPLAYED : IDEM_HTTP_IN_PROGRESS);
            asked.body = asked.target ? "[]" : ANOTHER;
            expect_outcome(loop, asked, IDEM_HTTP_KEY_REUSED);
        }
    }

    const struct {
        size_t index;
        asking asked;
        const char *derived_key;
    } reruns[] = { { 7,
                     { .key = UPPER "6", .body = ESCAPED, .target = "/reruns" },
                     "7aabf896fc995710207c15416aee1f55" },
                   { 8,
                     { .key = "escaped", .body = ESCAPED, .target = "/reruns" },
                     "d00a68e7e34d1c69b57b3e09f15424a0" },
                   { 9,
                     { .key = UPPER "7", .body = ESCAPED, .target = "/reruns" },
                     "d077a354b95d9411f2ea2fd85bd31ff0" } };
    for (size_t i = 0; i < sizeof reruns / sizeof *reruns; i++) {
        step_record_of_0_1(reruns[i].index, IDEM_OP_CLAIM);
        step_record_of_0_1(reruns[i].index, IDEM_OP_ABANDON);
        submitted request;
        idem_http_exchange *exchange = begin_on(loop, reruns[i].asked, &request);
        cr_assert(!exchange->response && exchange->attempt == 2, "rerun %zu", i);
        cr_assert_str_eq(idem_http_derive_key(exchange, "bank"), reruns[i].derived_key);
        idem_http_finish(exchange,
                         &(idem_http_response){ .status = 200, .body = "0.1", .body_size = 3 });
        EXPECT(loop ? await(loop, &request.sent) : exchange, 200, STORED);
        idem_http_end(exchange);
        expect_outcome(loop, reruns[i].asked, IDEM_HTTP_REPLAYED);
    }
}

/* One test, since both halves use the same ids, and the second needs them forgotten. */
Test(exchanges, records_of_0_1_still_count)
{
    the.bus_options.name_space = "golden";
    the.options.fingerprint = first_byte_of_a_note;
    idem_loop *loop = open_loop(0);
    expect_records_of_0_1_to_count(NULL);
    for (size_t i = 0; i < sizeof records_of_0_1 / sizeof *records_of_0_1; i++)
        step_record_of_0_1(i, IDEM_OP_FORGET);
    expect_records_of_0_1_to_count(loop);
    idem_loop_close(loop);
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
