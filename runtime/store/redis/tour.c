#include "store/redis/tour.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

void idem_redis_tour_run(redis_tour *tour, const redis_errand *errand, idem_op *const *ops,
                         size_t count)
{
    const int64_t left_ms = tour->deadline_ms - idem_now_ms();
    uint64_t timeout_ms = tour->connection->store->settings.timeout_ms;
    if (tour->deadline_ms != 0)
        timeout_ms = left_ms > 0 ? (uint64_t)left_ms : 1;
    tour->connection->tour = tour;
    idem_redis_run(tour->connection, errand, ops, count, timeout_ms);
}

bool idem_redis_tour_ask(redis_tour *tour, const char *const words[], redis_reply_handler *handle)
{
    idem_op op = { .kind = IDEM_OP_PEEK, .error = &tour->failure };
    idem_redis_tour_run(tour, &(redis_errand){ words, tour->slot, handle }, (idem_op *[]){ &op },
                        1);
    return idem_redis_tour_goes_on(tour);
}

static void ignore(redis_link *link, const redisReply *reply)
{
    (void)link, (void)reply;
}

static idem_status conclude(const redis_tour *tour, idem_error *error)
{
    if (error && tour->failure.code != IDEM_OK)
        *error = tour->failure;
    return (idem_status)tour->failure.code;
}

static const char *const ping[] = { "PING", NULL };

idem_status idem_redis_tour_take(redis_tour *tour, void (*stop_at_primary)(redis_tour *tour),
                                 idem_error *error)
{
    const redis_routes *const routes = &tour->connection->routes;
    if (!routes->known)
        idem_redis_tour_ask(tour, ping, ignore);
    bool *const seen = calloc(UINT16_MAX + 1, sizeof *seen);
    if (!seen)
        return idem_error_no_memory(error);
    for (unsigned slot = 0;
         slot < (routes->slots ? REDIS_SLOTS : 1) && idem_redis_tour_goes_on(tour); slot++) {
        const uint16_t index = routes->slots ? routes->slots[slot] : 0;
        if (!seen[index]) {
            seen[index] = true;
            tour->slot = slot;
            stop_at_primary(tour);
        }
    }
    free(seen);
    return conclude(tour, error);
}

static void take_hazard(redis_link *link, const redisReply *reply)
{
    (void)reply;
    idem_redis_tour_of(link)->failure = link->facts.hazard;
}

static void vet_primary(redis_tour *tour)
{
    idem_redis_tour_ask(tour, ping, take_hazard);
}

static void take_denial(redis_link *link, const redisReply *reply)
{
    if (!idem_redis_reply_is_error(reply, "NOPERM") &&
        !idem_redis_reply_is_error(reply, "ERR unknown command"))
        return;
    idem_error *const failure = &idem_redis_tour_of(link)->failure;
    idem_error_set(failure, IDEM_ERR_STORE, "%.*s", idem_redis_error_length(reply), reply->str);
    idem_redis_link_blame(link, failure);
}

/* Each of the script's commands, on a key that is not there, and which none of them creates. */
static void try_commands(redis_tour *tour)
{
    const redis_config *const config = &tour->connection->store->config;
    redis_key absent;
    const char *const key = absent.text;
    absent.size = (size_t)snprintf(absent.text, sizeof absent.text, "%sidem-permission-check",
                                   config->prefix);
    const char *const commands[][5] = {
        { "TIME" },
        { "MGET", key },
        { "PTTL", key },
        { "SET", key, "", "XX" },
        { "DEL", key },
        { "PEXPIRE", key, "1" },
        { "PEXPIREAT", key, "1" },
        { "RENAME", key, key },
    };
    tour->slot = config->topology == REDIS_CLUSTER ? idem_redis_key_slot(&absent) : 0;
    for (size_t i = 0; i < sizeof commands / sizeof *commands && idem_redis_tour_goes_on(tour); i++)
        idem_redis_tour_ask(tour, commands[i], take_denial);
}

/* A user who may claim, but not complete or release, would leave keys abandoned. */
static void try_script(redis_tour *tour)
{
    idem_arena memory = { 0 };
    idem_op peek = { .kind = IDEM_OP_PEEK, .memory = &memory, .error = &tour->failure };
    for (int call = 0; call < 2 && idem_redis_tour_goes_on(tour); call++) /* EVAL, then EVALSHA */
        idem_redis_tour_run(tour, NULL, (idem_op *[]){ &peek }, 1);
    idem_arena_free(&memory);
}

idem_status idem_redis_vet(redis_connection *connection, idem_error *error)
{
    const idem_store_settings *const settings = &connection->store->settings;
    redis_tour tour = { .connection = connection,
                        .deadline_ms = idem_now_ms() + (int64_t)settings->timeout_ms };
    const idem_status status = idem_redis_tour_take(&tour, vet_primary, error);
    if (status != IDEM_OK || settings->inspect)
        return status;
    try_commands(&tour);
    try_script(&tour);
    return conclude(&tour, error);
}
