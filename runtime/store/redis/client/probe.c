#include "store/redis/client/probe.h"

#include "base/ascii.h"
#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>

/* In the order asked. INFO comes last, since it says whether the rest was a primary's word. */
enum { SET_OPTIONS, PERSISTENCE, NODES, SLOTS, INFO, QUESTIONS };

static const char *const questions[QUESTIONS][4] = {
    [SET_OPTIONS] = { "COMMAND", "DOCS", "SET" },
    [PERSISTENCE] = { "CONFIG", "GET", "*a[po][pf]*" }, /* "append" and "aof", in one pattern */
    [NODES] = { "CLUSTER", "NODES" },
    [SLOTS] = { "CLUSTER", "SLOTS" },
    [INFO] = { "INFO" },
};

void idem_redis_probe_write(redis_probe *probe, redis_connection *connection,
                            const redis_facts *facts, int64_t now_ms)
{
    const redis_options *const options = &connection->poller->shared->options;
    const bool lists_replicas = options->topology == REDIS_CLUSTER && options->all_replicas;
    const bool asked[QUESTIONS] = {
        [SET_OPTIONS] = !connection->established,
        [PERSISTENCE] = options->probes_persistence,
        [NODES] = lists_replicas,
        [SLOTS] = lists_replicas && facts->replication.followers > facts->replication.online,
        [INFO] = true,
    };
    *probe = (redis_probe){ .due_ms = now_ms + options->probe_ms,
                            .first_command = connection->output.commands + 1 };
    for (unsigned i = 0; i < QUESTIONS; i++) {
        if (asked[i]) {
            idem_redis_put_words(&connection->output, questions[i]);
            probe->unanswered |= 1U << i;
        }
    }
}

static bool mentions(const redisReply *reply, const char *word)
{
    for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i < reply->elements; i++)
        if (mentions(reply->element[i], word))
            return true;
    return reply->str && idem_caseless_equal(reply->str, word);
}

/* CLUSTER SLOTS leaves out a replica that has no data yet. */
static void find_new_replicas(redis_roster *roster, const redisReply *slots)
{
    for (size_t i = 0; slots->type == REDIS_REPLY_ARRAY && i < roster->count; i++)
        if (!roster->replicas[i].excuse && !mentions(slots, roster->replicas[i].id))
            roster->replicas[i].excuse = REDIS_NEW;
}

static void read_persistence(redis_probe *probe, redis_facts *facts, const redisReply *settings)
{
    const char *const policy = idem_redis_reply_field(settings, "appendfsync");
    snprintf(facts->sync_policy.text, sizeof facts->sync_policy.text, "%s", policy);
    if (strcmp(policy, "always") != 0)
        probe->flaws |= *policy ? REDIS_SYNCS_LATE : REDIS_HIDES_CONFIG;
    if (strcmp(idem_redis_reply_field(settings, "no-appendfsync-on-rewrite"), "yes") == 0)
        probe->flaws |= REDIS_SKIPS_SYNCS;
    probe->rewrite_size =
        strtoll(idem_redis_reply_field(settings, "auto-aof-rewrite-min-size"), NULL, 10);
}

static bool is_at_least(const char *version, long major, long minor)
{
    char *end;
    const long found = strtol(version, &end, 10);
    return found > major || (found == major && *end == '.' && strtol(end + 1, NULL, 10) >= minor);
}

static void check_kind(redis_connection *connection, redis_facts *facts, const char *info)
{
    const redis_options *const options = &connection->poller->shared->options;
    const redis_info_value version = idem_redis_info(info, "redis_version");
    facts->set_nx_get = is_at_least(version.text, 7, 0);
    facts->is_replica = idem_redis_info_is(info, "role", "slave");
    if (!idem_redis_info_is(info, "sentinel_masters", ""))
        idem_redis_connection_refuse(connection, "it is a Sentinel; use redis+sentinel://");
    else if (options->topology != REDIS_CLUSTER && idem_redis_info_is(info, "cluster_enabled", "1"))
        idem_redis_connection_refuse(connection, "it is a cluster's node; use redis+cluster://");
    else if (facts->is_replica && !options->accepts_replica)
        idem_redis_connection_fail(connection, "it is a read-only replica");
    else if (*version.text && !is_at_least(version.text, 6, 2))
        idem_redis_connection_refuse(connection, "it is version %s, and idem needs 6.2",
                                     version.text);
}

/*
 * A server that switches its append-only file on says so at once, but has no file to restart from
 * until a rewrite has finished. A file that was born empty has no base size either, but it is not
 * rewritten while it is small.
 */
static bool is_aof_unwritten(const redis_probe *probe, const redis_facts *facts, const char *info)
{
    const bool is_rewriting = idem_redis_info_is(info, "aof_rewrite_in_progress", "1") ||
                              idem_redis_info_is(info, "aof_rewrite_scheduled", "1");
    return is_rewriting &&
           (facts->flaws & (REDIS_NO_AOF | REDIS_AOF_UNWRITTEN) ||
            (idem_redis_info_is(info, "aof_base_size", "0") &&
             idem_redis_info_number(info, "aof_current_size") <= probe->rewrite_size));
}

/* A server that keeps INFO from this user is taken to have said nothing. */
static void read_info(redis_probe *probe, redis_connection *connection, redis_facts *facts,
                      const char *info)
{
    check_kind(connection, facts, info);
    facts->eviction_policy = idem_redis_info(info, "maxmemory_policy");
    if (!*facts->eviction_policy.text)
        probe->flaws |= REDIS_HIDES_INFO;
    else if (strcmp(facts->eviction_policy.text, "noeviction") != 0 &&
             !idem_redis_info_is(info, "maxmemory", "0"))
        probe->flaws |= REDIS_EVICTS;
    if (!idem_redis_info_is(info, "aof_enabled", "1"))
        probe->flaws |= REDIS_NO_AOF;
    else if (is_aof_unwritten(probe, facts, info))
        probe->flaws |= REDIS_AOF_UNWRITTEN;
    if (idem_redis_info_is(info, "role", "active-replica"))
        probe->flaws |= REDIS_MULTI_WRITER;
    facts->flaws = probe->flaws;
    idem_redis_replication_read(&facts->replication, info, connection->poller->shared,
                                &facts->roster);
    connection->established |= connection->state == REDIS_OPEN;
}

void idem_redis_probe_read(redis_probe *probe, redis_connection *connection, redis_facts *facts,
                           const redisReply *reply)
{
    const int question = ffs((int)probe->unanswered) - 1;
    probe->unanswered &= probe->unanswered - 1;
    if (idem_redis_connection_is_rejected(connection, reply))
        return;
    if (question == SET_OPTIONS) /* Valkey gives the version 7.2 whatever it can do. */
        facts->set_ifeq = mentions(reply, "IFEQ");
    else if (question == PERSISTENCE)
        read_persistence(probe, facts, reply);
    else if (question == NODES && reply->type == REDIS_REPLY_STRING)
        idem_redis_roster_read_nodes(&facts->roster, reply->str, idem_now_ms());
    else if (question == NODES)
        probe->flaws |= REDIS_HIDES_REPLICAS;
    else if (question == SLOTS)
        find_new_replicas(&facts->roster, reply);
    else if (reply->str)
        read_info(probe, connection, facts, reply->type == REDIS_REPLY_STRING ? reply->str : "");
    else
        idem_redis_connection_fail(connection, "it does not answer as Redis does");
}
