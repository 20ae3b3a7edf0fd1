#include "store/redis/admin.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/error.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

/* A visit to each primary. It is the first member of each job's own state. */
typedef struct tour {
    redis_connection *connection;
    unsigned slot;       /* one of the current primary's */
    int64_t deadline_ms; /* for the whole tour; 0: each command has a timeout of its own */
    idem_error failure;
    bool stopped;
} tour;

static tour *tour_of(const redis_link *link)
{
    return link->connection->errand_context;
}

static bool goes_on(const tour *visit)
{
    return visit->failure.code == IDEM_OK && !visit->stopped;
}

static void run(tour *visit, const redis_errand *errand, idem_op *const *ops, size_t count)
{
    const int64_t left_ms = visit->deadline_ms - idem_now_ms();
    uint64_t timeout_ms = visit->connection->store->settings.timeout_ms;
    if (visit->deadline_ms != 0)
        timeout_ms = left_ms > 0 ? (uint64_t)left_ms : 1;
    visit->connection->errand_context = visit;
    idem_redis_run(visit->connection, errand, ops, count, timeout_ms);
}

/* Send the current primary a command. `handle` gets its reply, even if that is an error. */
static bool ask(tour *visit, const char *const words[], redis_reply_handler *handle)
{
    idem_op op = { .kind = IDEM_OP_PEEK, .error = &visit->failure };
    run(visit, &(redis_errand){ words, visit->slot, handle }, (idem_op *[]){ &op }, 1);
    return goes_on(visit);
}

static void ignore(redis_link *link, const redisReply *reply)
{
    (void)link, (void)reply;
}

static const char *const ping[] = { "PING", NULL };

static idem_status take_tour(tour *visit, void (*stop_at_primary)(tour *visit), idem_error *error)
{
    const redis_routes *const routes = &visit->connection->routes;
    if (!routes->known)
        ask(visit, ping, ignore);
    bool *const seen = calloc(UINT16_MAX + 1, sizeof *seen);
    if (!seen)
        return idem_error_no_memory(error);
    for (unsigned slot = 0; slot < (routes->slots ? REDIS_SLOTS : 1) && goes_on(visit); slot++) {
        const uint16_t index = routes->slots ? routes->slots[slot] : 0;
        if (!seen[index]) {
            seen[index] = true;
            visit->slot = slot;
            stop_at_primary(visit);
        }
    }
    free(seen);
    if (error && visit->failure.code != IDEM_OK)
        *error = visit->failure;
    return (idem_status)visit->failure.code;
}

/* Vetting */

static void take_hazard(redis_link *link, const redisReply *reply)
{
    (void)reply;
    tour_of(link)->failure = link->facts.hazard;
}

static void vet_primary(tour *visit)
{
    ask(visit, ping, take_hazard);
}

/* A user who may claim but not run scripts would leave every key abandoned. */
static void try_script(tour *visit)
{
    idem_arena memory = { 0 };
    idem_op peek = { .kind = IDEM_OP_PEEK, .memory = &memory, .error = &visit->failure };
    for (int call = 0; call < 2 && goes_on(visit); call++) /* EVAL, then EVALSHA */
        run(visit, NULL, (idem_op *[]){ &peek }, 1);
    idem_arena_free(&memory);
}

idem_status idem_redis_vet(redis_connection *connection, idem_error *error)
{
    const idem_store_settings *const settings = &connection->store->settings;
    tour visit = { .connection = connection,
                   .deadline_ms = idem_now_ms() + (int64_t)settings->timeout_ms };
    const idem_status status = take_tour(&visit, vet_primary, error);
    return status == IDEM_OK && !settings->inspect ? take_tour(&visit, try_script, error) : status;
}

/* Listing */

typedef struct listing {
    tour tour;
    idem_record_visitor *visit;
    void *context;
    char pattern[REDIS_PREFIX_MAX + REDIS_ID_LENGTH + 1];

    char cursor[24];
    const redis_link *scanned; /* a cursor means nothing to another server, or after a restart */
    uint64_t scanned_closures;

    idem_arena page_memory;
    idem_op **ops;
    size_t op_count;

    void *visited; /* a tsearch() tree of ids, since SCAN may give a key twice */
    idem_error unreadable;
} listing;

static void add_key(listing *list, const redisReply *key)
{
    idem_digest id;
    if (!key || !idem_redis_key_read(list->tour.connection->store->config.prefix,
                                     idem_redis_reply_bytes(key), &id))
        return;
    idem_op *const op = idem_arena_take(&list->page_memory, sizeof *op);
    idem_error *const error = idem_arena_take(&list->page_memory, sizeof *error);
    if (!op || !error) {
        idem_error_no_memory(&list->tour.failure);
        return;
    }
    *op = (idem_op){ .kind = IDEM_OP_PEEK, .id = id, .memory = &list->page_memory, .error = error };
    list->ops[list->op_count++] = op;
}

static void take_page(redis_link *link, const redisReply *reply)
{
    listing *const list = (listing *)tour_of(link);
    idem_error *const failure = &list->tour.failure;
    const redisReply *const cursor = idem_redis_reply_at(reply, 0, REDIS_REPLY_STRING);
    const redisReply *const keys = idem_redis_reply_at(reply, 1, REDIS_REPLY_ARRAY);
    if (reply->type == REDIS_REPLY_ERROR)
        idem_error_set(failure, IDEM_ERR_STORE, "%.*s", idem_redis_error_length(reply), reply->str);
    else if (!cursor || !keys)
        idem_error_set(failure, IDEM_ERR_STORE, "its answer to SCAN makes no sense");
    else if (list->scanned && (list->scanned != link || list->scanned_closures != link->closures))
        idem_error_set(failure, IDEM_ERR_STORE, "the connection was lost during the listing");
    if (!cursor || !keys || failure->code != IDEM_OK) {
        idem_redis_link_blame(link, failure);
        return;
    }
    list->scanned = link;
    list->scanned_closures = link->closures;
    snprintf(list->cursor, sizeof list->cursor, "%s", cursor->str);
    list->ops = idem_arena_take(&list->page_memory, keys->elements * sizeof *list->ops);
    if (!list->ops)
        idem_error_no_memory(failure);
    for (size_t i = 0; list->ops && i < keys->elements; i++)
        add_key(list, idem_redis_reply_at(keys, i, REDIS_REPLY_STRING));
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(idem_digest));
}

static void visit_once(listing *list, const idem_op *op)
{
    if (tfind(&op->id, &list->visited, compare_ids))
        return;
    idem_digest *const id = malloc(sizeof *id);
    if (id)
        *id = op->id;
    if (!id || !tsearch(id, &list->visited, compare_ids)) {
        free(id);
        idem_error_no_memory(&list->tour.failure);
        return;
    }
    list->tour.stopped = !list->visit(list->context, id, &op->record, op->now_ms);
}

static void list_primary(tour *visit)
{
    listing *const list = (listing *)visit;
    const char *const scan[] = {
        "SCAN", list->cursor, "MATCH", list->pattern, "COUNT", "500", NULL
    };
    list->scanned = NULL;
    snprintf(list->cursor, sizeof list->cursor, "0");
    do {
        idem_arena_reset(&list->page_memory);
        list->op_count = 0;
        if (!ask(visit, scan, take_page))
            return;
        run(visit, &(redis_errand){ 0 }, list->ops, list->op_count);
        for (size_t i = 0; i < list->op_count && goes_on(visit); i++) {
            const idem_op *const op = list->ops[i];
            if (op->verdict == IDEM_VERDICT_PENDING)
                visit_once(list, op);
            else if (op->verdict <= IDEM_VERDICT_NOT_APPLIED)
                list->unreadable = *op->error;
        }
    } while (goes_on(visit) && strcmp(list->cursor, "0") != 0);
}

idem_status idem_redis_list(idem_connection *connection, idem_record_visitor *visit, void *context,
                            idem_error *error)
{
    listing list = { .tour.connection = (redis_connection *)connection,
                     .visit = visit,
                     .context = context };
    memset(stpcpy(list.pattern, list.tour.connection->store->config.prefix), '?', REDIS_ID_LENGTH);
    const idem_status status = take_tour(&list.tour, list_primary, error);
    idem_arena_free(&list.page_memory);
    tdestroy(list.visited, free);
    /* One bad value must not hide the other records, nor go unmentioned. */
    if (status == IDEM_OK && list.unreadable.code != IDEM_OK)
        return idem_error_set(error, IDEM_ERR_STORE, "the list is incomplete: %s",
                              list.unreadable.message);
    return status;
}

/* Checking */

typedef struct checkup {
    tour tour;
    idem_finding_visitor *visit;
    void *context;
    redis_address_text server;
    char *info;
    redis_info_value appendfsync;
    bool always_syncs;
} checkup;

static void take_info(redis_link *link, const redisReply *reply)
{
    checkup *const check = (checkup *)tour_of(link);
    check->server = idem_redis_address_text(&link->address);
    check->info = strdup(reply->type == REDIS_REPLY_STRING ? reply->str : "");
    if (!check->info)
        idem_error_no_memory(&check->tour.failure);
}

static void take_sync_settings(redis_link *link, const redisReply *reply)
{
    checkup *const check = (checkup *)tour_of(link);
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

static void check_primary(tour *visit)
{
    checkup *const check = (checkup *)visit;
    const redis_config *const config = &visit->connection->store->config;
    if (ask(visit, (const char *[]){ "INFO", NULL }, take_info) &&
        ask(visit, idem_redis_sync_settings, take_sync_settings)) {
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
    return take_tour(&check.tour, check_primary, error);
}
