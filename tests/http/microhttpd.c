/* The adapter, over real sockets. */
#include "client.h"
#include "fixture.h"

#include <idem/microhttpd.h>

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static idem_microhttpd *server;
static idem_microhttpd_options options;
static int port;
static atomic_int runs, completions, uris_logged, decorations, observations;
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
    };
    static struct sockaddr_in loopback = { .sin_family = AF_INET };
    static struct MHD_OptionItem items[4];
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
    EVENTUALLY(napping);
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
                  400, "");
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

static void reset(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
    close(fd);
}

Test(microhttpd, client_that_hangs_up_keeps_its_record)
{
    start();
    const int fd = client_start(port, "POST /later", KEY("k"), "");
    EVENTUALLY(held);
    reset(fd);
    EXPECT_ANSWER(POST("/later", KEY("k"), ""), 409, "Retry-After: 1\r\n");
    idem_http_finish(held, &the.response);
    EVENTUALLY(observations == 2);
    EXPECT_ANSWER(POST("/later", KEY("k"), ""), 201, REPLAYED);

    const int cut =
        RAW("POST /echo HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n" KEY("cut") "\r\nhalf");
    EVENTUALLY(uris_logged == 4);
    reset(cut);
    EVENTUALLY(completions == 4);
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
    EVENTUALLY(held);
    const int idle = client_start(port, "POST /echo", KEY("other"), "");
    EXPECT_ANSWER(client_read(idle), 201, "");

    pthread_t closer;
    pthread_create(&closer, NULL, stop_server, NULL);
    EVENTUALLY(refuses_connections());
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
    struct MHD_OptionItem items[2] = { { MHD_OPTION_SOCK_ADDR, 0, &address } };
    expect_refusal((idem_microhttpd_options){ .daemon_options = items }, "in use");
    close(taken);

    items[0] = (struct MHD_OptionItem){ MHD_OPTION_THREAD_POOL_SIZE, 2, NULL };
    expect_refusal((idem_microhttpd_options){ .daemon_options = items }, "`threads`");
    expect_refusal((idem_microhttpd_options){ .flags = MHD_USE_INTERNAL_POLLING_THREAD }, "flags");
    expect_refusal((idem_microhttpd_options){ .port = 65536 }, "port");
    the.options.routes = &(idem_http_route){ .pattern = "/bare" };
    the.options.route_count = 1;
    fixture_open();
    expect_refusal(options, "'/bare' has no handler");
}
