/* Reporting the settings that decide whether Redis can lose a record. */
#include "base/error.h"
#include "store/redis/tour.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct checkup {
    redis_tour tour;
    idem_finding_visitor *visit;
    void *context;
    redis_address_text server;
    char *info;
    redis_info_value appendfsync;
    bool always_syncs;
} checkup;

static void take_info(redis_link *link, const redisReply *reply)
{
    checkup *const check = (checkup *)idem_redis_tour_of(link);
    check->server = idem_redis_address_text(&link->address);
    check->info = strdup(reply->type == REDIS_REPLY_STRING ? reply->str : "");
    if (!check->info)
        idem_error_no_memory(&check->tour.failure);
}

static void take_sync_settings(redis_link *link, const redisReply *reply)
{
    checkup *const check = (checkup *)idem_redis_tour_of(link);
    const redisReply *const value =
        idem_redis_reply_field(reply, "appendfsync", REDIS_REPLY_STRING);
    snprintf(check->appendfsync.text, sizeof check->appendfsync.text, "%s",
             value ? value->str : "");
    check->always_syncs = idem_redis_always_syncs(reply);
}

static void report(const checkup *check, const char *name, const char *value, const char *risk)
{
    char setting[sizeof check->server.text + 32];
    if (check->tour.connection->routes.slots)
        snprintf(setting, sizeof setting, "%s %s", check->server.text, name);
    else
        snprintf(setting, sizeof setting, "%s", name);
    const char *const unknown = "the server does not tell this user, so it may be unsafe; allow "
                                "INFO and CONFIG GET, or check it with your provider";
    check->visit(check->context,
                 &(idem_finding){ setting, *value ? value : "unknown", *value ? risk : unknown });
}

static void report_persistence(const checkup *check, const redis_config *config)
{
    const redis_info_value enabled = idem_redis_info(check->info, "aof_enabled");
    if (*enabled.text != '1') {
        report(check, "appendonly", *enabled.text ? "no" : "",
               "a crash loses every record since the last snapshot; set appendonly yes");
        return;
    }
    report(check, "appendonly", "yes", NULL);
    const char *const policy = check->appendfsync.text;
    const char *risk = "a crash or power cut loses the latest records; set appendfsync always, or "
                       "on Redis 7.2 or later use everysec and add wait_aof=true to the URL";
    if (strcmp(policy, "always") == 0)
        risk = "a power cut during a rewrite loses the latest records; set "
               "no-appendfsync-on-rewrite no";
    const bool waits =
        config->wait_aof && strcmp(policy, "no") != 0 && idem_redis_has_waitaof(check->info);
    report(check, "appendfsync", policy, check->always_syncs || waits ? NULL : risk);
}

static void report_replicas(const checkup *check, const redis_config *config)
{
    const redis_info_value count = idem_redis_info(check->info, "connected_slaves");
    const char *risk = NULL;
    if (strcmp(idem_redis_info(check->info, "role").text, "slave") == 0)
        report(check, "role", "replica", "this server takes no claims; check its primary");
    else if (strtoull(count.text, NULL, 10) > config->wait_replicas)
        risk = "a failover loses what the promoted replica has not yet received; add "
               "wait_replicas to the URL, with this number";
    report(check, "replicas", count.text, risk);
}

static void check_primary(redis_tour *tour)
{
    checkup *const check = (checkup *)tour;
    const redis_config *const config = &tour->connection->store->config;
    if (idem_redis_tour_ask(tour, (const char *[]){ "INFO", NULL }, take_info) &&
        idem_redis_tour_ask(tour, idem_redis_sync_settings, take_sync_settings)) {
        report(check, "maxmemory-policy", idem_redis_info(check->info, "maxmemory_policy").text,
               idem_redis_may_evict(check->info)
                   ? "a full server evicts live records; set maxmemory-policy noeviction"
                   : NULL);
        report_persistence(check, config);
        report_replicas(check, config);
    }
    free(check->info);
    check->info = NULL;
}

idem_status idem_redis_check(idem_connection *connection, idem_finding_visitor *visit,
                             void *context, idem_error *error)
{
    checkup check = { .tour.connection = (redis_connection *)connection,
                      .visit = visit,
                      .context = context };
    return idem_redis_tour_take(&check.tour, check_primary, error);
}
