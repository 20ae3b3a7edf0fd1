#include "store/redis/tend.h"

#include "base/common.h"
#include "store/redis/commands.h"
#include "store/redis/plan.h"
#include "store/redis/replies.h"
#include "store/redis/survey.h"

/* What Redis reads at a time. It works on one such part while the next is being written. */
enum { SEND_BYTES = 16384 };

void idem_redis_note_trouble(redis_connection *connection, const idem_error *cause, int64_t now_ms)
{
    connection->trouble = *cause;
    connection->trouble_ms = now_ms;
}

/*
 * Callers wait for a server to come back, but only in the first timeout of an outage. After that,
 * each gets one fresh try.
 */
static bool is_hopeless(const redis_request *request, int64_t tried_ms, int64_t down_for_ms)
{
    return tried_ms >= request->admitted_ms &&
           down_for_ms >= request->deadline_ms - request->admitted_ms;
}

static void start_over(redis_requests *requests, redis_request *request)
{
    idem_redis_plan_start(request);
    idem_redis_request_move(request, &requests->unrouted, NULL);
}

static void close_broken(redis_connection *connection, redis_link *link, int64_t now_ms)
{
    redis_requests *const requests = &connection->requests;
    redis_routes *const routes = &connection->routes;
    idem_redis_link_close(link, now_ms);
    idem_redis_note_trouble(connection, &link->cause, now_ms);
    routes->suspect |= link->is_primary;
    if (link->was_ready)
        link->down_since_ms = 0;
    else if (link->down_since_ms == 0)
        link->down_since_ms = now_ms;

    /* With guides, a fresh try includes asking them for another primary. */
    const bool guided = connection->store->config.topology != REDIS_SINGLE;
    const int64_t tried_ms =
        guided && routes->surveyed_ms < link->dialed_ms ? routes->surveyed_ms : link->dialed_ms;
    const bool gives_up = link->refused || (connection->store->opening && !guided);
    const bool is_down = !link->was_ready && (link->is_primary || link->refused);

    redis_request *request;
    while ((request = TAILQ_FIRST(&link->sent))) {
        request->doubtful |= idem_redis_request_writes(request);
        start_over(requests, request);
    }
    while ((request = TAILQ_FIRST(&link->waiting))) {
        if (is_down && (gives_up || is_hopeless(request, tried_ms, now_ms - link->down_since_ms)))
            idem_redis_request_fail(requests, request, link->cause.message);
        else
            start_over(requests, request);
    }
}

static void tend_survey(redis_connection *connection, int64_t now_ms)
{
    redis_requests *const requests = &connection->requests;
    redis_routes *const routes = &connection->routes;
    if (!idem_redis_survey_tend(routes, TAILQ_FIRST(&requests->open), now_ms) || routes->known)
        return;
    idem_redis_note_trouble(connection, &routes->failure, now_ms);
    for (redis_request *request = TAILQ_FIRST(&requests->unrouted), *next; request;
         request = next) {
        next = TAILQ_NEXT(request, place);
        if (routes->refused || connection->store->opening ||
            is_hopeless(request, routes->surveyed_ms, now_ms - routes->failing_since_ms))
            idem_redis_request_fail(requests, request, routes->failure.message);
    }
}

static void route(redis_connection *connection, int64_t now_ms)
{
    redis_requests *const requests = &connection->requests;
    const redis_routes *const routes = &connection->routes;
    redis_request *request;
    while (now_ms >= requests->delayed_to_ms && (request = TAILQ_FIRST(&requests->delayed)))
        idem_redis_request_move(request, &requests->unrouted, NULL);
    if (!routes->known || (routes->surveying && now_ms < idem_redis_survey_hold_ms(routes)))
        return;
    while ((request = TAILQ_FIRST(&requests->unrouted))) {
        redis_link *const link = idem_redis_routes_link(routes, request->slot);
        idem_redis_request_move(request, &link->waiting, link);
    }
}

/* Outcomes are still recorded and replayed on a server that could lose them, but nothing runs. */
static void turn_down_claims(redis_link *link)
{
    for (redis_request *request = TAILQ_FIRST(&link->waiting), *next; request; request = next) {
        next = TAILQ_NEXT(request, place);
        if (request->op->kind == IDEM_OP_CLAIM && idem_redis_request_writes(request))
            idem_redis_turn_down_claim(link, request, link->facts.hazard.message);
    }
}

/* The server reads nothing behind a WAIT until that ends, and Valkey 9 may then overlook it. */
static bool has_command(const redis_link *link)
{
    return !TAILQ_EMPTY(&link->waiting) &&
           (TAILQ_EMPTY(&link->sent) ||
            !idem_redis_request_awaits(TAILQ_LAST(&link->sent, redis_queue)));
}

static void send_waiting(redis_link *link, int64_t now_ms)
{
    link->down_since_ms = 0;
    if (link->facts.hazard.code != IDEM_OK)
        turn_down_claims(link);
    while (link->state == REDIS_LINK_READY && idem_redis_output_size(&link->output) == 0 &&
           has_command(link)) {
        do
            idem_redis_write_command(link, now_ms);
        while (has_command(link) && idem_redis_output_size(&link->output) < SEND_BYTES);
        idem_redis_link_flush(link);
    }
}

static void tend_link(redis_link *link, int64_t now_ms)
{
    if (link->state == REDIS_LINK_READY) {
        send_waiting(link, now_ms);
    } else if (idem_redis_link_is_dialing(link) && now_ms >= link->due_ms) {
        idem_redis_link_overdue(link, now_ms);
    } else if (link->state == REDIS_LINK_CLOSED && now_ms >= link->due_ms &&
               !TAILQ_EMPTY(&link->waiting)) {
        idem_redis_link_dial(link, now_ms);
    }
}

static void expire(redis_connection *connection, redis_request *request, int64_t now_ms)
{
    redis_link *const link = request->link;
    /* The link may still be reading from the operation, and its reply would come out of turn. */
    const bool was_sent = link && request->queue == &link->sent;
    if (was_sent)
        idem_redis_link_time_out(link);

    idem_error cause = connection->trouble;
    if (link)
        idem_redis_link_explain(link, &cause);
    else if (!connection->routes.known)
        idem_redis_link_explain(&connection->routes.guide, &cause);
    else if (connection->trouble_ms < request->admitted_ms)
        idem_error_set(&cause, IDEM_ERR_STORE, "Redis did not answer in time");
    if (was_sent)
        close_broken(connection, link, now_ms);
    idem_redis_note_trouble(connection, &cause, now_ms);
    idem_redis_request_fail(&connection->requests, request, cause.message);
}

static void expire_overdue(redis_connection *connection, int64_t now_ms)
{
    redis_requests *const requests = &connection->requests;
    requests->earliest_ms = INT64_MAX;
    for (redis_request *request = TAILQ_FIRST(&requests->open), *next; request; request = next) {
        next = TAILQ_NEXT(request, by_age);
        if (request->deadline_ms <= now_ms)
            expire(connection, request, now_ms);
        else if (request->deadline_ms < requests->earliest_ms)
            requests->earliest_ms = request->deadline_ms;
    }
}

void idem_redis_tend(redis_connection *connection, int64_t now_ms)
{
    const redis_routes *const routes = &connection->routes;
    for (size_t i = 0; i < routes->link_count; i++)
        if (routes->links[i]->state == REDIS_LINK_BROKEN)
            close_broken(connection, routes->links[i], now_ms);
    if (now_ms >= connection->requests.earliest_ms)
        expire_overdue(connection, now_ms);
    if (connection->store->config.topology != REDIS_SINGLE)
        tend_survey(connection, now_ms);
    route(connection, now_ms);
    for (size_t i = 0; i < routes->link_count; i++)
        tend_link(routes->links[i], now_ms);
}

static int64_t link_due_ms(const redis_link *link)
{
    if (link->state == REDIS_LINK_BROKEN)
        return 0;
    const bool is_wanted = link->state == REDIS_LINK_CLOSED && !TAILQ_EMPTY(&link->waiting);
    return is_wanted || idem_redis_link_is_dialing(link) ? link->due_ms : INT64_MAX;
}

int64_t idem_redis_tend_due_ms(const redis_connection *connection)
{
    const redis_requests *const requests = &connection->requests;
    const redis_routes *const routes = &connection->routes;
    const redis_request *const oldest = TAILQ_FIRST(&requests->open);
    if (!oldest)
        return INT64_MAX;
    int64_t due_ms = idem_min(requests->earliest_ms, idem_redis_survey_due_ms(routes, oldest));
    due_ms = idem_min(due_ms, link_due_ms(&routes->guide));
    if (!TAILQ_EMPTY(&requests->delayed))
        due_ms = idem_min(due_ms, requests->delayed_to_ms);
    if (!TAILQ_EMPTY(&requests->unrouted) && routes->known)
        due_ms = idem_min(due_ms, idem_redis_survey_hold_ms(routes));
    for (size_t i = 0; i < routes->link_count; i++)
        due_ms = idem_min(due_ms, link_due_ms(routes->links[i]));
    return due_ms;
}
