#include "store/redis/safety.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "store/redis/client/barrier.h"
#include "store/redis/client/call.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

enum {
    EVICTION_FLAWS = REDIS_HIDES_INFO | REDIS_EVICTS,
    DISK_FLAWS = REDIS_HIDES_CONFIG | REDIS_NO_AOF | REDIS_SYNCS_LATE | REDIS_SKIPS_SYNCS |
                 REDIS_AOF_UNWRITTEN,
    TOPOLOGY_FLAWS = REDIS_HIDES_REPLICAS | REDIS_MULTI_WRITER | REDIS_SHARDED,
};

/* A flaw is cured by a line of redis.conf, or else as `advice` says. The gravest come first. */
static const struct rule {
    redis_flaw flaw;
    const char *setting, *value; /* as idemctl shows them; NULL: as the server gives it */
    const char *cure, *advice;
} rules[] = {
    { REDIS_MULTI_WRITER, "role", "active-replica", NULL,
      "two writers can both grant a key. Set active-replica no" },
    { REDIS_SHARDED, "shards", "several", NULL,
      "it hides several shards, whose settings idem cannot see. Use redis+cluster://" },
    { REDIS_HIDES_INFO, "maxmemory-policy", "unknown", NULL,
      "it does not show its settings; let this user run INFO" },
    { REDIS_EVICTS, "maxmemory-policy", NULL, "maxmemory-policy noeviction", NULL },
    { REDIS_NO_AOF, "appendonly", "no", "appendonly yes", NULL },
    { REDIS_SYNCS_LATE, "appendfsync", NULL, "appendfsync always", NULL },
    { REDIS_SKIPS_SYNCS, "no-appendfsync-on-rewrite", "yes", "no-appendfsync-on-rewrite no", NULL },
    { REDIS_HIDES_CONFIG, "appendfsync", "unknown", NULL,
      "it does not show appendfsync always. Allow this user +config|get" },
    { REDIS_HIDES_REPLICAS, "replicas", "unknown", NULL,
      "it does not show its replicas. Allow this user +cluster|nodes" },
    { REDIS_AOF_UNWRITTEN, "appendonly", "starting", NULL,
      "its first append-only file is not written yet. Wait for aof_rewrite_in_progress:0" },
};

enum { RULES = sizeof rules / sizeof *rules };

unsigned idem_redis_refused_flaws(const redis_config *config)
{
    return (config->allow_eviction ? 0 : EVICTION_FLAWS) |
           (config->relaxed ? 0 : REDIS_HIDES_INFO | DISK_FLAWS | TOPOLOGY_FLAWS) |
           (config->wait_aof ? DISK_FLAWS : 0);
}

static void advise(const redis_node *node, unsigned flaws, char *advice)
{
    char *at = advice;
    for (const struct rule *rule = rules; rule < rules + RULES; rule++) {
        if (!(flaws & rule->flaw) || (rule->advice && at > advice))
            continue;
        if (rule->advice) {
            stpcpy(advice, rule->advice);
            return;
        }
        at = stpcpy(stpcpy(at, at > advice ? ", " : "set "), rule->cure);
    }
    stpcpy(at, " (CONFIG SET, and redis.conf)");
    if (flaws == REDIS_EVICTS)
        sprintf(stpcpy(at, "; it is "), "%.24s", node->facts.eviction_policy.text);
}

void idem_redis_explain_flaws(const redis_store *store, const redis_node *node, unsigned flaws,
                              idem_error *error)
{
    const redis_config *const config = &store->config;
    const bool evicts = flaws & EVICTION_FLAWS && !config->allow_eviction;
    char advice[sizeof(idem_error)];
    advise(node, flaws, advice);
    const bool relaxes = flaws != REDIS_EVICTS && !config->relaxed;
    if (config->wait_aof && flaws & DISK_FLAWS)
        idem_error_set(error, IDEM_ERR_STORE, "%s. Or use ?durability=relaxed%s without wait_aof",
                       advice, evicts ? "&allow_eviction=true" : "");
    else
        idem_error_set(error, IDEM_ERR_STORE, "%s. Or add %c%s%s%s to the URL", advice,
                       config->has_parameters ? '&' : '?', relaxes ? "durability=relaxed" : "",
                       relaxes && evicts ? "&" : "", evicts ? "allow_eviction=true" : "");
    /* A long name gives way to the advice. */
    const size_t used = sizeof "Redis at  may evict records: " + strlen(error->message);
    idem_error_set(error, IDEM_ERR_STORE, "Redis at %.*s may %s records: %s",
                   (int)idem_max((int64_t)sizeof error->message - (int64_t)used, 0),
                   idem_redis_address_text(&node->connection.address).text,
                   flaws == REDIS_EVICTS ? "evict" : "lose", error->message);
}

typedef struct audit {
    redis_caller caller;
    const redis_store *store;
    unsigned flaws;              /* that no probe shows */
    bool lacks_index;            /* it cannot keep one, and so cannot recover */
    bool waits;                  /* some primary needs a barrier */
    idem_finding_visitor *visit; /* NULL when opening: the first risk is a failure */
    void *context;
} audit;

static void report(audit *check, const redis_node *node, const char *name, const char *value,
                   const char *risk)
{
    const bool names_node = check->caller.client->routes.slot_count > 1;
    char setting[sizeof(redis_address_text) + 32];
    snprintf(setting, sizeof setting, "%s%s%s",
             names_node ? idem_redis_address_text(&node->connection.address).text : "",
             names_node ? " " : "", name);
    if (check->visit)
        check->visit(check->context, &(idem_finding){ setting, value, risk });
    else if (risk && check->caller.failure.code == IDEM_OK)
        idem_redis_connection_blame(&node->connection, &check->caller.failure, "%s", risk);
}

/* Each setting is shown once if it is safe, and else once for each flaw in it. */
static void report_settings(audit *check, const redis_node *node, unsigned flaws)
{
    const redis_facts *const facts = &node->facts;
    if (!(flaws & EVICTION_FLAWS))
        report(check, node, "maxmemory-policy", facts->eviction_policy.text, NULL);
    if (!(flaws & DISK_FLAWS)) {
        report(check, node, "appendonly", "yes", NULL);
        report(check, node, "appendfsync", "always", NULL);
    }
    for (const struct rule *rule = rules; rule < rules + RULES; rule++) {
        if (!(flaws & rule->flaw))
            continue;
        idem_error risk;
        if (rule->flaw & idem_redis_refused_flaws(&check->store->config))
            idem_redis_explain_flaws(check->store, node, rule->flaw, &risk);
        else
            advise(node, rule->flaw, risk.message);
        const redis_info_value *const given =
            rule->flaw == REDIS_EVICTS ? &facts->eviction_policy : &facts->sync_policy;
        report(check, node, rule->setting, rule->value ? rule->value : given->text, risk.message);
    }
    if (facts->is_replica)
        report(check, node, "role", "replica", "this server takes no claims; check its primary");
}

static void report_replicas(audit *check, const redis_node *node)
{
    const redis_options *const options = &check->store->shared.options;
    const unsigned online = node->facts.replication.online;
    const char *risk = NULL;
    if (online < options->min_replicas)
        risk = "it has fewer replicas than wait_replicas, so no key would run; lower that";
    else if (check->visit && !options->all_replicas && online > options->min_replicas)
        risk = "a failover loses what the promoted replica has not yet received; take "
               "durability=relaxed out of the URL";
    char count[16];
    snprintf(count, sizeof count, "%u", online);
    report(check, node, "replicas", count, risk);
}

static bool audit_primary(redis_caller *caller)
{
    audit *const check = (audit *)caller;
    const unsigned refused = idem_redis_refused_flaws(&check->store->config);
    const redis_node *node = idem_redis_call_probe(caller);
    /* Someone who has just pasted the cure need not open the bus twice. */
    enum { PAUSE_MS = 20, LAST_PROBE_MS = 500 };
    while (node && (node->facts.flaws & refused) == REDIS_AOF_UNWRITTEN &&
           idem_now_ms() + LAST_PROBE_MS < caller->deadline_ms && poll(NULL, 0, PAUSE_MS) <= 0)
        node = idem_redis_call_probe(caller);
    if (!node || (check->store->inspect && !check->visit))
        return node != NULL;
    const unsigned flaws = node->facts.flaws | check->flaws;
    if (check->visit)
        report_settings(check, node, flaws);
    else if (flaws & refused)
        idem_redis_explain_flaws(check->store, node, flaws & refused, &caller->failure);
    report_replicas(check, node);
    check->waits |= idem_redis_barrier_is_needed(node);
    return true;
}

/* A user who may claim, but not complete, would leave keys abandoned. Nothing is left behind. */
static void try_commands(audit *check)
{
    enum { FOR_THE_INDEX = 4, FOR_REPLICAS = 2 }; /* the first commands, and the last */
    redis_caller *const caller = &check->caller;
    char key[REDIS_PREFIX_MAX + sizeof "idem-permission-check"];
    snprintf(key, sizeof key, "%sidem-permission-check", check->store->config.prefix);
    redis_call calls[] = {
        { .words = REDIS_WORDS("SADD", key, "") },
        { .words = REDIS_WORDS("SREM", key, "") },
        { .words = REDIS_WORDS("SMEMBERS", key) },
        { .words = REDIS_WORDS("GETRANGE", key, "0", "0") },
        { .words = REDIS_WORDS("TIME") },
        { .words = REDIS_WORDS("MGET", key) },
        { .words = REDIS_WORDS("PTTL", key) },
        { .words = REDIS_WORDS("SET", key, "", "XX") },
        { .words = REDIS_WORDS("DEL", key) },
        { .words = REDIS_WORDS("PEXPIRE", key, "1") },
        { .words = REDIS_WORDS("RENAME", key, key) },
        { .words = REDIS_WORDS("EVAL", "return 0", "1", key) },
        { .words = REDIS_WORDS("EVALSHA", check->store->script_digest, "x", key) },
        { .words = REDIS_WORDS("SETRANGE", key, "0", "") },
        { .words = REDIS_WORDS("WAIT", "0", "1") },
    };
    const size_t count = sizeof calls / sizeof *calls - (check->waits ? 0 : FOR_REPLICAS);
    for (size_t i = 0; i < count; i++)
        calls[i].key = key;
    const bool answered = idem_redis_call(caller, calls, count);
    for (size_t i = 0; answered && i < count; i++) {
        if (!idem_redis_reply_is_error(calls[i].reply, "NOPERM") &&
            !idem_redis_reply_is_error(calls[i].reply, "ERR unknown command"))
            continue;
        if (i < FOR_THE_INDEX && check->store->config.relaxed)
            check->lacks_index = true;
        else
            report(check, calls[i].node, calls[i].words[0], "denied",
                   idem_redis_error_text(calls[i].reply).message);
    }
    idem_redis_calls_free(calls, count);
}

/*
 * A proxy in front of several shards refuses a script whose keys are spread, or runs it where its
 * first key is. So see whether a script finds keys that were set one by one. Returns whether it is
 * proven that it does; a server that is full proves nothing.
 */
static bool try_spread_keys(audit *check)
{
    enum { KEYS = 32, HEAD = 3 };
    char keys[KEYS][REDIS_PREFIX_MAX + sizeof "shard-check-0123456789abcdef-00"];
    const char *sets[KEYS][6];
    const char *eval[HEAD + KEYS + 1] = { "EVAL", "return redis.call('DEL', unpack(KEYS))", "32" };
    redis_call calls[KEYS + 1] = { [KEYS].words = eval };
    uint64_t nonce = (uint64_t)idem_now_ms();
    (void)!getrandom(&nonce, sizeof nonce, GRND_NONBLOCK);
    for (unsigned i = 0; i < KEYS; i++) {
        snprintf(keys[i], sizeof keys[i], "%sshard-check-%016" PRIx64 "-%02u",
                 check->store->config.prefix, nonce, i);
        eval[HEAD + i] = keys[i];
        calls[i].words =
            memcpy(sets[i], REDIS_WORDS("SET", keys[i], "", "PX", "60000"), sizeof *sets);
    }
    /* A proxy may reorder a pipeline that goes to several shards. */
    bool conclusive = idem_redis_call(&check->caller, calls, KEYS);
    const uint64_t closures = conclusive ? calls[0].node->connection.closures : 0;
    bool proven = false;
    if (idem_redis_call(&check->caller, calls + KEYS, 1)) {
        const redisReply *const deleted = calls[KEYS].reply;
        conclusive = calls[KEYS].node->connection.closures == closures;
        for (unsigned i = 0; i < KEYS; i++)
            conclusive &= calls[i].reply->type == REDIS_REPLY_STATUS;
        proven = deleted->type == REDIS_REPLY_INTEGER && deleted->integer == KEYS;
        if (idem_redis_reply_is_error(deleted, "CROSSSLOT") ||
            (conclusive && !proven && deleted->type == REDIS_REPLY_INTEGER))
            check->flaws |= REDIS_SHARDED;
    }
    idem_redis_calls_free(calls, KEYS + 1);
    return proven;
}

/* Returns whether a script call may have the keys of several records. */
static bool run_audit(audit *check)
{
    const bool only_reaches = check->store->inspect && !check->visit;
    const redis_topology topology = check->store->config.client.topology;
    const bool shares_scripts =
        topology == REDIS_SENTINEL ||
        (topology == REDIS_SINGLE && !only_reaches && try_spread_keys(check));
    idem_redis_call_primaries(&check->caller, audit_primary);
    if (!only_reaches)
        try_commands(check);
    return shares_scripts;
}

idem_status idem_redis_vet(redis_store *store, redis_client *client, idem_error *error)
{
    audit check = { .caller = { client,
                                .deadline_ms = idem_now_ms() + store->shared.options.timeout_ms },
                    .store = store };
    store->shares_scripts = run_audit(&check);
    if (check.lacks_index || check.flaws & REDIS_SHARDED)
        store->methods.list_recoverable = NULL;
    return idem_redis_caller_status(&check.caller, error);
}

idem_status idem_redis_check(idem_connection *connection, idem_finding_visitor *visit,
                             void *context, idem_error *error)
{
    redis_session *const session = (redis_session *)connection;
    audit check = { .caller.client = &session->client,
                    .store = session->store,
                    .visit = visit,
                    .context = context };
    run_audit(&check);
    return idem_redis_caller_status(&check.caller, error);
}
