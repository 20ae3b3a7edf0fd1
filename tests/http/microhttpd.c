/* The adapter, over real sockets. */
#include "fixture.h"
#include "support/http/client.h"

#include <idem/microhttpd.h>

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static idem_microhttpd *server;
static idem_microhttpd_options options;
static struct MHD_OptionItem items[5]; /* the fourth is for a test to set */
static int port;
static atomic_int runs, completions, uris_logged, decorations, observations;
static atomic_bool blocking;
static idem_http_exchange *_Atomic held;
static struct MHD_Connection *_Atomic napping;

static void echo(void *context, idem_http_exchange *exchange)
{
    (void)context;
    static const idem_http_header headers[] = {
        { "Link", "<a>" }, { "Set-Cookie", "s=1" },   { "Link", "<b>" },
        { "X-Empty", "" }, { "Content-Length", "1" },
    };
    runs++;
    idem_http_finish(exchange,
                     &(idem_http_response){ 0, 201, 0, headers, 5, exchange->request->body,
                                            exchange->request->body_size });
}

static void keep_for_later(void *context, idem_http_exchange *exchange)
{
    (void)context;
    runs++;
    held = exchange;
}

static ssize_t pour(void *context, uint64_t position, char *into, size_t room)
{
    (void)context, (void)room;
    return position > 0 ? MHD_CONTENT_READER_END_OF_STREAM : stpcpy(into, "poured") - into;
}

static void stream(void *context, idem_http_exchange *exchange)
{
    (void)context;
    runs++;
    idem_microhttpd_stream(
        exchange, 200, MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 64, pour, NULL, NULL));
}

static void block(void *context, idem_http_exchange *exchange)
{
    blocking = true;
    AWAIT(!blocking);
    echo(context, exchange);
}

static ssize_t nap_then_pour(void *connection, uint64_t position, char *into, size_t room)
{
    if (napping)
        return pour(NULL, position, into, room);
    MHD_suspend_connection(connection);
    napping = connection;
    return 0;
}

static void stream_after_a_nap(void *context, idem_http_exchange *exchange)
{
    (void)context;
    idem_microhttpd_stream(exchange, 200,
                           MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 64, nap_then_pour,
                                                             idem_microhttpd_connection(exchange),
                                                             NULL));
}

static enum MHD_Result queue_text(struct MHD_Connection *connection, int status, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    const enum MHD_Result queued = MHD_queue_response(connection, (unsigned)status, response);
    MHD_destroy_response(response);
    return queued;
}

static bool authenticate(void *context, struct MHD_Connection *connection,
                         const idem_http_route *route, void **state)
{
    REQUIRE(context == &options && route->handler);
    const char *user = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "X-User");
    *state = strdup(user ? user : "ann");
    return strcmp(*state, "mallory") != 0 || !queue_text(connection, 401, "who?");
}

static enum MHD_Result fall_back(void *context, struct MHD_Connection *connection, const char *url,
                                 const char *method, const char *version, const char *upload,
                                 size_t *upload_size, void **state)
{
    REQUIRE(context == &options && url && method && version);
    if (*state && *upload_size == 0)
        return queue_text(connection, 200, *state);
    if (!*state && strcmp(url, "/nap") == 0) {
        MHD_suspend_connection(connection);
        napping = connection;
    }
    if (!*state)
        *state = calloc(1, 64);
    if (*upload_size > 0)
        strncat(*state, upload, *upload_size);
    *upload_size = 0;
    return MHD_YES;
}

static void decorate(void *context, const idem_http_exchange *exchange,
                     struct MHD_Response *response)
{
    REQUIRE(context == &options && idem_microhttpd_connection(exchange));
    char count[16];
    snprintf(count, sizeof count, "%d", ++decorations);
    MHD_add_response_header(response, "X-Fresh", count);
}

static void *log_uri(void *context, const char *uri, struct MHD_Connection *connection)
{
    REQUIRE(context == &uris_logged && uri && connection);
    uris_logged++;
    return NULL;
}

static void complete(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode reason)
{
    (void)connection, (void)reason;
    REQUIRE(context == &completions);
    free(*state);
    completions++;
}

static void observe(void *context, const idem_http_exchange *exchange)
{
    (void)context, (void)exchange;
    observations++;
}

static void prepare(void)
{
    static const idem_http_route routes[] = {
        { .pattern = "/echo", .handler = echo },
        { .pattern = "/files/{name...}", .handler = echo },
        { .pattern = "/notes", .handler = echo, .key = IDEM_HTTP_KEY_OPTIONAL },
        { .pattern = "/later", .handler = keep_for_later },
        { .pattern = "/stream", .handler = stream },
        { .pattern = "/block", .handler = block },
        { .pattern = "/nap", .handler = stream_after_a_nap },
    };
    static struct sockaddr_in loopback = { .sin_family = AF_INET };
    loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    items[0] = (struct MHD_OptionItem){ MHD_OPTION_SOCK_ADDR, 0, &loopback };
    items[1] =
        (struct MHD_OptionItem){ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)complete, &completions };
    items[2] =
        (struct MHD_OptionItem){ MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)log_uri, &uris_logged };

    fixture_prepare();
    the.options.routes = routes;
    the.options.route_count = sizeof routes / sizeof *routes;
    the.options.observer = observe;
    options = (idem_microhttpd_options){ .context = &options,
                                         .daemon_options = items,
                                         .authenticator = authenticate,
                                         .decorator = decorate,
                                         .fallback = fall_back };
}

static void start(void)
{
    idem_error error;
    fixture_open();
    cr_assert_eq(idem_microhttpd_open(&server, the.http, &options, &error), IDEM_OK, "%s",
                 error.message);
    port = idem_microhttpd_port(server);
}

static void *stop_server(void *unused)
{
    idem_microhttpd_close(server);
    server = NULL;
    return unused;
}

static void stop(void)
{
    stop_server(NULL);
    fixture_close();
    REQUIRE(completions == uris_logged);
}

static int send_raw(const char *text, size_t size)
{
    const int fd = test_connect(port);
    client_write(fd, text, size);
    return fd;
}

#define RAW(text) send_raw(text, sizeof(text) - 1)
#define POST(target, headers, body) client_ask(port, "POST " target, headers, body)

TestSuite(microhttpd, .init = prepare, .fini = stop, .timeout = 60);

Test(microhttpd, replays_headers_in_order_and_adds_fresh_ones)
{
    start();
    EXPECT_ANSWER(POST("/echo", KEY("k"), "hello"), 201,
                  "Link: <a>\r\nSet-Cookie: s=1\r\nLink: <b>\r\nX-Empty:  \r\nX-Fresh: 1\r\n"
                  "Content-Length: 5\r\n\r\nhello");
    EXPECT_ANSWER(POST("/echo", KEY(" \"k\" \t"), "hello"), 201,
                  "Link: <a>\r\nLink: <b>\r\nX-Empty:  " REPLAYED
                  "X-Fresh: 2\r\nContent-Length: 5\r\n\r\nhello");
    EXPECT_ANSWER(POST("/echo", KEY("k"), "other"), 422, "X-Fresh: 3");
    cr_assert_eq(runs, 1);
}

Test(microhttpd, authentication_comes_first_and_names_the_scope)
{
    start();
    POST("/echo", KEY("k"), "x");
    EXPECT_ANSWER(POST("/echo", KEY("k") "X-User: mallory\r\n", "x"), 401, "who?");
    EXPECT_ANSWER(POST("/echo", "X-User: mallory\r\n", "x"), 401, "who?");
    EXPECT_ANSWER(POST("/echo", KEY("k") "X-User: bob\r\n", "x"), 201, "Set-Cookie");
    cr_assert(runs == 2 && observations == 2);
}

Test(microhttpd, other_requests_reach_the_fallback_untouched)
{
    start();
    EXPECT_ANSWER(POST("/other", KEY("bad key"), "its body"), 200, "\r\n\r\nits body");
    EXPECT_ANSWER(client_ask(port, "GET /echo", KEY("k"), ""), 200, "");
    cr_assert(observations == 0 && decorations == 0);

    stop_server(NULL);
    options.fallback = NULL;
    start();
    EXPECT_ANSWER(POST("/other", "", "x"), 404, "");
}

Test(microhttpd, fallback_can_suspend_and_be_resumed_from_another_thread)
{
    start();
    const int fd = client_start(port, "GET /nap", "", "");
    AWAIT(napping);
    EXPECT_ANSWER(POST("/echo", KEY("k"), ""), 201, "");
    MHD_resume_connection(napping);
    EXPECT_ANSWER(client_finish(fd), 200, "");
}

Test(microhttpd, garbled_key_is_refused_even_on_an_optional_route)
{
    start();
    EXPECT_ANSWER(POST("/notes", KEY("a\r\n b"), ""), 400, "key_invalid");
    EXPECT_ANSWER(POST("/notes", KEY("a\r\n\t-b") "Accept: */*\r\n", ""), 400, "key_invalid");
    EXPECT_ANSWER(POST("/notes", KEY("a") KEY("a"), ""), 400, "key_invalid");
    EXPECT_ANSWER(POST("/notes", KEY(""), ""), 400, "key_invalid");
    EXPECT_ANSWER(POST("/notes", "Idempotency-Key : a\r\n", ""), 400, "");
    if (MHD_get_version()[0] == '0') /* later ones unfold it correctly */
        EXPECT_ANSWER(POST("/notes", KEY("a") "X-User: a\r\n b\r\n", ""), 400, "request_ambiguous");
    EXPECT_ANSWER(client_finish(RAW("POST /notes HTTP/1.1\r\n" KEY("a\0b") "Host: h\r\n\r\n")), 400,
                  "");
    EXPECT_ANSWER(client_finish(RAW("POST /notes HTTP/1.1\r\nHost: h\r\n" KEY("a\0") "\r\n")), 400,
                  "");
    cr_assert_neq(client_finish(RAW("POST /notes\0?a=1 HTTP/1.1\r\nHost: h\r\n\r\n")).status, 201);
    cr_assert_eq(runs, 0);
}

Test(microhttpd, body_whose_end_is_in_doubt_is_refused_at_once)
{
    start();
    EXPECT_ANSWER(POST("/notes", KEY("a") "Content-Length: 1\r\n", "12"), 400, "");
    EXPECT_ANSWER(POST("/notes", KEY("a") "Transfer-Encoding: chunked\r\n", "0\r\n\r\n"), 400, "");
    EXPECT_ANSWER(client_finish(RAW("POST /notes HTTP/1.1\r\nHost: h\r\n"
                                    "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n")),
                  got.status == 501 ? 501 : 400, ""); /* later versions refuse it themselves */
    EXPECT_ANSWER(client_finish(RAW("POST /notes HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"
                                    "1\r\na\r\n0\r\n\r\n")),
                  400, "request_ambiguous");
    cr_assert_eq(runs, 0);
}

Test(microhttpd, unusual_but_sound_heads_are_served)
{
    start();
    EXPECT_ANSWER(
        POST("/notes", "Idempotency-Key-Hint: a\r\nA:\r\nB:x  \r\nCookie: a=b; c\r\n", ""), 201,
        "");
    EXPECT_ANSWER(client_finish(RAW("\r\nPOST /echo HTTP/1.0\nIdempotency-Key:k\nA: b\n\n")), 201,
                  "");
    static char large[24000];
    stpcpy((char *)memset(stpcpy(large, "A: "), 'a', 23000) + 23000, "\r\n" KEY("k"));
    EXPECT_ANSWER(POST("/echo", large, ""), 201, REPLAYED);
}

Test(microhttpd, path_is_judged_as_it_was_sent)
{
    start();
    EXPECT_ANSWER(POST("/files/a/b", KEY("k"), ""), 201, "");
    EXPECT_ANSWER(POST("/files/a%2Fb", KEY("k"), ""), 422, "key_reused");
    EXPECT_ANSWER(POST("/%65cho/", "", ""), 400, "key_missing");
    EXPECT_ANSWER(client_ask(port, "post http://test/echo", "", ""), 400, "key_missing");
    EXPECT_ANSWER(POST("/echo%00x", KEY("k"), ""), 400, "");
    EXPECT_ANSWER(POST("/files%2Fa", KEY("k"), ""), 400, "request_ambiguous");
}

#define CHUNKED "POST /echo HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n" KEY("k") "\r\n"

Test(microhttpd, chunked_and_pipelined_requests_share_a_connection)
{
    the.options.max_body_bytes = 5;
    start();
    const int fd =
        RAW(CHUNKED "3\r\nhel\r\n3\r\nlo!\r\n0\r\n\r\n" CHUNKED
                    "3\r\nhel\r\n2\r\nlo\r\n0\r\n\r\n" CHUNKED "5\r\nhello\r\n0\r\n\r\n");
    EXPECT_ANSWER(client_read(fd), 413, "body_too_large");
    EXPECT_ANSWER(client_read(fd), 201, "\r\n\r\nhello");
    EXPECT_ANSWER(client_finish(fd), 201, REPLAYED);
    EXPECT_ANSWER(POST("/echo", KEY("k"), "hello"), 201, REPLAYED);
}

Test(microhttpd, large_body_is_refused_at_once_and_its_sender_hears_why)
{
    start();
    EXPECT_ANSWER(
        client_finish(
            RAW("POST /echo HTTP/1.1\r\nHost: h\r\nContent-Length: 16777217\r\n" KEY("k") "\r\n")),
        413, "body_too_large");
    const size_t limit = 16 << 20;
    char *body = memset(calloc(1, limit + 2), 'x', limit + 1);
    EXPECT_ANSWER(POST("/echo", KEY("k"), body), 413, "body_too_large");
    cr_assert_eq(runs, 0);
    EXPECT_ANSWER(POST("/echo", KEY("k"), body + 1), 201, "Content-Length: 16777216");
    free(body);
}

Test(microhttpd, streamed_response_is_sent_once)
{
    start();
    EXPECT_ANSWER(POST("/stream", KEY("k") "Connection: close\r\n", ""), 200, "poured");
    EXPECT_ANSWER(POST("/stream", KEY("k"), ""), 500, "unreplayable");
    cr_assert_eq(runs, 1);
}

Test(microhttpd, stream_is_judged_by_its_status_and_headers)
{
    start();
    for (int attempt = 1; attempt <= 3; attempt++) {
        const int fd = client_start(port, "POST /later", KEY("k"), "");
        AWAIT(runs == attempt && held);
        struct MHD_Response *response =
            MHD_create_response_from_buffer(4, "busy", MHD_RESPMEM_PERSISTENT);
        MHD_add_response_header(response, "Retry-After", "3");
        idem_microhttpd_stream(atomic_exchange(&held, NULL), attempt < 3 ? 409 : 205, response);
        EXPECT_ANSWER(client_finish(fd), attempt < 3 ? 409 : 205,
                      attempt < 3 ? "GMT\r\nRetry-After: 3\r\nX-Fresh" : "Content-Length: 0");
    }
    EXPECT_ANSWER(POST("/later", KEY("k"), ""), 205, REPLAYED);
}

Test(microhttpd, stream_can_suspend_and_be_resumed_from_another_thread)
{
    start();
    const int fd = client_start(port, "POST /nap", KEY("k") "Connection: close\r\n", "");
    AWAIT(napping);
    test_sleep_ms(50); /* the server has gone back to waiting */
    MHD_resume_connection(napping);
    EXPECT_ANSWER(client_finish(fd), 200, "poured");
}

Test(microhttpd, closing_cuts_off_a_suspended_stream_and_fallback)
{
    start();
    const int fallback = client_start(port, "GET /nap", "", "");
    AWAIT(atomic_exchange(&napping, NULL));
    const int streamed = client_start(port, "POST /nap", KEY("k"), "");
    AWAIT(napping);
    stop_server(NULL);
    cr_assert_eq(client_finish(fallback).status, 0);
    cr_assert_null(strstr(client_finish(streamed).text, "poured"));
    cr_assert_eq(completions, 2);
}

/* The status line of what a request gets, when it has a header of `padding` bytes. */
static int status_with_padding(const char *key, size_t padding, size_t response_padding)
{
    static char text[64 << 10];
    memset(text, 'a', sizeof text - 1);
    char *headers;
    REQUIRE(asprintf(&headers, KEY("%s") "Cookie: a=%.*s\r\n", key, (int)padding, text) > 0);
    const int fd = client_start(port, "POST /later", headers, "");
    free(headers);
    if (response_padding > 0) {
        AWAIT(held);
        const idem_http_header header = { "A", text + sizeof text - 1 - response_padding };
        idem_http_finish(atomic_exchange(&held, NULL),
                         &(idem_http_response){ 0, 201, 0, &header, 1 });
    }
    char line[16] = "";
    REQUIRE(recv(fd, line, sizeof line - 1, MSG_WAITALL) >= 0);
    close(fd);
    return (int)strtol(line + sizeof "HTTP/1.1", NULL, 10);
}

Test(microhttpd, response_whose_headers_do_not_fit_is_a_problem_and_stays_recorded)
{
    start();
    for (size_t size = 1000; size < 40000; size += 500) {
        char key[24];
        snprintf(key, sizeof key, "%zu", size);
        const int lean = status_with_padding(key, 1, size), fat = status_with_padding(key, 8000, 0);
        cr_assert(lean == 201 || (lean == 500 && size > 29000), "%zu: %d", size, lean);
        cr_assert(fat == 201 || (fat == 500 && size > 13000), "%zu: %d", size, fat);
    }
    EXPECT_ANSWER(POST("/later", KEY("39000"), ""), 500, "unreplayable");

    stop_server(NULL);
    items[3] = (struct MHD_OptionItem){ MHD_OPTION_CONNECTION_MEMORY_LIMIT, 64 << 10, NULL };
    REQUIRE(idem_microhttpd_open(&server, the.http, &options, NULL) == IDEM_OK);
    port = idem_microhttpd_port(server);
    cr_assert_eq(status_with_padding("39000", 1, 0), 201);
}

#define HEAD(target, headers) "POST " target " HTTP/1.1\r\nHost: h\r\n" headers "\r\n"
#define LENGTH(size) "Content-Length: " #size "\r\n"
#define EXPECTING "Expect: 100-continue\r\n"

Test(microhttpd, request_that_its_head_condemns_is_refused_before_its_body)
{
    start();
    EXPECT_ANSWER(client_finish(RAW(HEAD("/echo", LENGTH(9)))), 400, "key_missing");
    EXPECT_ANSWER(client_finish(RAW(HEAD("/echo", LENGTH(9) EXPECTING))), 400, "key_missing");
    EXPECT_ANSWER(client_finish(RAW(HEAD("/echo", "Transfer-Encoding: chunked\r\n"))), 400,
                  "key_missing");
    EXPECT_ANSWER(client_finish(RAW(HEAD("/notes", LENGTH(9) KEY("a b")))), 400, "key_invalid");
    EXPECT_ANSWER(client_finish(RAW(HEAD("/Echo", LENGTH(9) KEY("k")))), 400, "request_ambiguous");
    cr_assert_eq(observations, 5);
}

/* Send a head, and wait until the server asks for the body. */
static int start_upload(const char *head)
{
    const int fd = send_raw(head, strlen(head));
    char line[sizeof "HTTP/1.1 100 Continue\r\n\r\n"] = "";
    recv(fd, line, sizeof line - 1, MSG_WAITALL);
    cr_assert_str_eq(line, "HTTP/1.1 100 Continue\r\n\r\n");
    return fd;
}

Test(microhttpd, bodies_share_a_budget_in_which_small_ones_keep_a_place)
{
    the.options.max_body_bytes = 100000;
    options.body_budget_bytes = 200000;
    options.threads = 2;
    start();
    static char large[100001];
    memset(large, 'x', sizeof large - 1);
    const int first = start_upload(HEAD("/echo", LENGTH(100000) KEY("a") EXPECTING));
    const int second = start_upload(HEAD("/echo", LENGTH(50000) KEY("b") EXPECTING));
    EXPECT_ANSWER(client_finish(RAW(HEAD("/echo", LENGTH(20000) KEY("k")))), 503, "overloaded");
    const int chunked = RAW(CHUNKED "186a0\r\n");
    client_write(chunked, large, 100000);
    client_write(chunked, "\r\n0\r\n\r\n", 7);
    EXPECT_ANSWER(client_finish(chunked), 503, "Retry-After: 1\r\n");
    EXPECT_ANSWER(POST("/echo", KEY("small"), "x"), 201, "");

    close(second);
    client_write(first, large, 100000);
    EXPECT_ANSWER(client_finish(first), 201, "");
    AWAIT(completions == 5);
    const int third = start_upload(HEAD("/echo", LENGTH(50000) KEY("c") EXPECTING));
    EXPECT_ANSWER(POST("/echo", KEY("k"), large), 201, "Set-Cookie");
    close(third);
}

Test(microhttpd, upload_that_stalls_or_drips_is_cut_off)
{
    options.upload_timeout_ms = 100;
    start();
    const int stalled = RAW(HEAD("/echo", LENGTH(9) KEY("k")) "half");
    const int dripping = RAW(HEAD("/echo", LENGTH(60000) KEY("k")));
    AWAIT(send(dripping, "x", 1, MSG_NOSIGNAL) < 0);
    close(dripping);
    cr_assert_eq(client_finish(stalled).status, 0);
    cr_assert_eq(runs, 0);
}

Test(microhttpd, upload_is_not_cut_off_for_a_slow_handler)
{
    options.upload_timeout_ms = 1000;
    start();
    const int fd = start_upload(HEAD("/echo", LENGTH(60000) KEY("k") EXPECTING));
    const int slow = client_start(port, "POST /block", KEY("k"), "");
    AWAIT(blocking);
    static const char body[60000];
    client_write(fd, body, sizeof body);
    test_sleep_ms(1100);
    blocking = false;
    EXPECT_ANSWER(client_finish(fd), 201, "");
    EXPECT_ANSWER(client_finish(slow), 201, "");
}

static void reset(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
    close(fd);
}

static int status_of_a_new_connection(int *fd)
{
    static const char request[] = HEAD("/notes", "");
    *fd = test_connect(port);
    REQUIRE(*fd >= 0);
    send(*fd, request, sizeof request - 1, MSG_NOSIGNAL);
    return client_read(*fd).status;
}

static bool is_served(void)
{
    int fd;
    const int status = status_of_a_new_connection(&fd);
    close(fd);
    return status == 201;
}

Test(microhttpd, connection_past_the_limit_is_closed_and_the_server_accepts_again)
{
    items[3] = (struct MHD_OptionItem){ MHD_OPTION_CONNECTION_LIMIT, 4, NULL };
    start();
    int fds[4];
    for (size_t i = 0; i < 4; i++)
        cr_assert_eq(status_of_a_new_connection(&fds[i]), 201);
    cr_assert_not(is_served());

    static const char slow[] = HEAD("/block", KEY("k"));
    client_write(fds[0], slow, sizeof slow - 1);
    AWAIT(blocking);
    for (size_t i = 0; i < 4; i++)
        reset(fds[i]);
    blocking = false;
    AWAIT(is_served());
}

Test(microhttpd, connection_is_closed_when_descriptors_run_short_or_out)
{
    start();
    const int waiting = socket(AF_INET, SOCK_STREAM, 0);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 128, limit.rlim_max });
    int fds[128], count = 0;
    while (status_of_a_new_connection(&fds[count++]) == 201)
        continue;
    const int served = count - 1;
    while ((fds[count] = dup(waiting)) >= 0)
        count++;
    cr_assert_geq(count - served, 8, "nothing was left for the store");

    const struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    REQUIRE(connect(waiting, (const struct sockaddr *)&address, sizeof address) == 0);
    cr_assert_eq(client_finish(waiting).status, 0);
    while (count > 0)
        close(fds[--count]);
    AWAIT(is_served());
    setrlimit(RLIMIT_NOFILE, &limit);
}

Test(microhttpd, default_listener_serves_both_ip_versions)
{
    items[0].ptr_value = NULL;
    options.threads = 2;
    start();
    EXPECT_ANSWER(POST("/echo", KEY("k"), ""), 201, "");

    /* Some containers have no IPv6, and there the server must only have started. */
    struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    const int fd = socket(AF_INET6, SOCK_STREAM, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0) {
        address.sin6_port = htons(port);
        cr_assert_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
        static const char request[] = HEAD("/echo", KEY("k"));
        client_write(fd, request, sizeof request - 1);
        EXPECT_ANSWER(client_read(fd), 201, REPLAYED);
    }
    close(fd);
}

Test(microhttpd, client_that_hangs_up_keeps_its_record)
{
    start();
    const int fd = client_start(port, "POST /later", KEY("k"), "");
    AWAIT(held);
    reset(fd);
    EXPECT_ANSWER(POST("/later", KEY("k"), ""), 409, "Retry-After: 1\r\n");
    idem_http_finish(held, &the.response);
    AWAIT(observations == 2);
    EXPECT_ANSWER(POST("/later", KEY("k"), ""), 201, REPLAYED);

    const int cut =
        RAW("POST /echo HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n" KEY("cut") "\r\nhalf");
    AWAIT(uris_logged == 4);
    reset(cut);
    AWAIT(completions == 4);
    cr_assert_eq(runs, 1);
}

static bool refuses_connections(void)
{
    const int fd = test_connect(port);
    return fd < 0 || (close(fd), false);
}

Test(microhttpd, closing_answers_the_suspended_and_starts_nothing_new)
{
    the.options.wait_ms = 30000;
    options.threads = 2;
    start();
    const int first = client_start(port, "POST /later", KEY("k"), "");
    AWAIT(held);
    const int idle = client_start(port, "POST /echo", KEY("other"), "");
    EXPECT_ANSWER(client_read(idle), 201, "");

    pthread_t closer;
    pthread_create(&closer, NULL, stop_server, NULL);
    AWAIT(refuses_connections());
    static const char late[] = "POST /echo HTTP/1.1\r\nHost: h\r\n" KEY("late") "\r\n";
    send(idle, late, sizeof late - 1, MSG_NOSIGNAL);
    cr_assert_eq(client_finish(idle).status, 0);
    cr_assert_eq(poll(&(struct pollfd){ first, POLLIN, 0 }, 1, 0), 0);

    idem_http_finish(held, &the.response);
    EXPECT_ANSWER(client_finish(first), 201, "{\"id\":1}");
    pthread_join(closer, NULL);
    cr_assert_eq(runs, 2);
    cr_assert_eq(idem_bus_count(the.bus, IDEM_NOTICE_RECORDED), 2);
}

static void expect_refusal(idem_microhttpd_options tried, const char *words)
{
    idem_microhttpd *opened;
    idem_error error;
    cr_assert_eq(idem_microhttpd_open(&opened, the.http, &tried, &error), IDEM_ERR_ARGUMENT);
    cr_assert(!opened && strstr(error.message, words), "%s", error.message);
}

Test(microhttpd, set_up_says_what_is_wrong)
{
    fixture_open();
    const int taken = test_listen(&port);
    struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    items[0].ptr_value = &address;
    expect_refusal((idem_microhttpd_options){ .daemon_options = items }, "in use");
    close(taken);

    items[0] = (struct MHD_OptionItem){ MHD_OPTION_THREAD_POOL_SIZE, 2, NULL };
    expect_refusal((idem_microhttpd_options){ .daemon_options = items }, "`threads`");
    expect_refusal((idem_microhttpd_options){ .flags = MHD_USE_INTERNAL_POLLING_THREAD }, "flags");
    expect_refusal((idem_microhttpd_options){ .port = 65536 }, "port");
    expect_refusal((idem_microhttpd_options){ .body_budget_bytes = 1 << 20 }, "max_body_bytes");
    the.options.routes = &(idem_http_route){ .pattern = "/bare" };
    the.options.route_count = 1;
    fixture_open();
    expect_refusal(options, "'/bare' has no handler");
}
