/* HTTP requests, blocking and through a loop, from clients that may hang up. */
#include "media.h"
#include "support/process.h"

#include <idem/http.h>

#include <stdlib.h>
#include <string.h>

enum { STATUS_OK = 201, STATUS_REJECTED = 402, STATUS_FAILED = 503, STATUS_UNKNOWN = 504 };

/* What a server has for one request. It is freed with the exchange, so that a later use shows. */
typedef struct connection {
    idem_http_request request;
    idem_http_header header;
    char key[KEY_SIZE];
    uint32_t body;
    idem_http_exchange *exchange;
    bool submitted;
} connection;

/* As an access log would. */
static void observe(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    const char *const key = idem_http_request_header(exchange->request, "Idempotency-Key");
    REQUIRE(!key || strcmp(key, exchange->key) == 0);
}

static idem_http *http_for(client *user, bool rerun)
{
    idem_http_route route = IDEM_HTTP_ROUTE_INIT;
    route.pattern = ROUTE;
    route.rerun = rerun;
    idem_http_options options = IDEM_HTTP_OPTIONS_INIT;
    options.routes = &route;
    options.route_count = 1;
    options.scope = idem_http_scope_shared;
    options.observer = observe;
    if (!user->http[rerun])
        REQUIRE(idem_http_open(&user->http[rerun], user->bus, &options, NULL) == IDEM_OK);
    return user->http[rerun];
}

static connection *accept_request(dispatch *self)
{
    dispatch_begin(self);
    connection *const accepted = self->connection = malloc(sizeof *accepted);
    REQUIRE(accepted);
    *accepted = (connection){
        .request = { .size = sizeof accepted->request,
                     .method = "POST",
                     .target = "/orders",
                     .headers = &accepted->header,
                     .header_count = 1,
                     .body = &accepted->body,
                     .body_size = sizeof accepted->body },
        .header = { "Idempotency-Key", accepted->key },
        .body = self->asked.payload,
    };
    memcpy(accepted->key, self->key, KEY_SIZE);
    return accepted;
}

static void close_connection(dispatch *self)
{
    connection *const closed = self->connection;
    self->connection = NULL;
    self->user->in_flight -= closed->submitted;
    idem_http_end(closed->exchange);
    free(closed);
}

static void hang_up(dispatch *self)
{
    self->status = IDEM_ERR_ABANDONED;
    close_connection(self);
}

static idem_status status_of(const idem_http_exchange *exchange)
{
    switch (exchange->outcome) {
    case IDEM_HTTP_STORED:
    case IDEM_HTTP_NOT_RECORDED:
    case IDEM_HTTP_REPLAYED:
        return exchange->response->status == STATUS_OK         ? IDEM_OK
               : exchange->response->status == STATUS_REJECTED ? IDEM_ERR_REJECTED
                                                               : IDEM_ERR_UNREPLAYABLE;
    case IDEM_HTTP_RELEASED:
        return IDEM_ERR_FAILED;
    case IDEM_HTTP_ABANDONED:
    case IDEM_HTTP_OUTCOME_UNKNOWN:
        return IDEM_ERR_ABANDONED;
    case IDEM_HTTP_IN_PROGRESS:
        return IDEM_ERR_IN_PROGRESS;
    case IDEM_HTTP_KEY_REUSED:
        return IDEM_ERR_KEY_REUSED;
    case IDEM_HTTP_STORE_UNAVAILABLE:
        return IDEM_ERR_STORE;
    default:
        return IDEM_ERR_ARGUMENT;
    }
}

static void send_response(dispatch *self)
{
    const idem_http_exchange *const exchange = self->connection->exchange;
    const idem_status status = status_of(exchange);
    const bool has_outcome = status == IDEM_OK || status == IDEM_ERR_REJECTED;
    uint32_t outcome = has_outcome ? UINT32_MAX : 0;
    if (has_outcome && exchange->response->body_size == sizeof outcome)
        memcpy(&outcome, exchange->response->body, sizeof outcome);
    dispatch_reply(self, status, outcome, exchange->outcome == IDEM_HTTP_REPLAYED,
                   has_outcome && exchange->outcome != IDEM_HTTP_NOT_RECORDED);
    close_connection(self);
}

/* A server hears of a hang-up on the thread that has the connection, before or after the finish. */
static void respond(dispatch *self)
{
    static const int statuses[] = { STATUS_OK, STATUS_REJECTED, STATUS_FAILED, STATUS_UNKNOWN };
    const uint32_t mishaps = self->user->mishaps;
    nest_commands(self);
    const ending how = pick_ending(&self->dice, mishaps);
    const bool hangs_up = !self->has_finisher && dice_chance(&self->dice, mishaps);
    dispatch_ran(self, how);
    if (hangs_up && how == ENDING_ABANDON) {
        hang_up(self);
        return;
    }

    idem_http_response response = IDEM_HTTP_RESPONSE_INIT;
    response.status = statuses[how];
    response.body = &self->trail.run;
    response.body_size = sizeof self->trail.run;
    idem_http_finish(self->connection->exchange, &response);
    if (hangs_up && self->connection)
        hang_up(self);
}

static void handle(dispatch *self)
{
    dispatch_run(self, NULL, self->connection->exchange->attempt);
    if (dispatch_will_defer(self))
        dispatch_defer(self, respond);
    else
        respond(self);
}

static void on_step(void *context, idem_http_exchange *exchange, idem_http_step step)
{
    dispatch *const self = context;
    REQUIRE(self->connection);
    self->connection->exchange = exchange;
    if (step == IDEM_HTTP_RUN)
        handle(self);
    else
        send_response(self);
}

void send_requests(client *user, way how, dispatch *group, size_t count)
{
    idem_http *const http = http_for(user, group->asked.rerun);
    for (dispatch *self = group; self < group + count; self++) {
        connection *const accepted = accept_request(self);
        if (how == WAY_LOOP) {
            self->on_loop = accepted->submitted = true;
            REQUIRE(
                idem_http_submit(http, client_enter_loop(user), &accepted->request, on_step, self));
            client_submitted(user);
            continue;
        }
        if (idem_http_begin(http, &accepted->request, &accepted->exchange) == IDEM_HTTP_RUN)
            handle(self);
        dispatch_join(self);
        if (self->connection)
            send_response(self);
    }
    while (user->in_flight > 0)
        client_turn_loop(user, true);
}
