#include "store/redis/greeting.h"

#include "store/redis/link.h"

#include <stdlib.h>
#include <strings.h>

typedef enum question { LOGIN, DATABASE, INFO, SET_OPTIONS, SYNC_SETTINGS, QUESTIONS } question;

enum { REPEAT_MS = 30000 };

const char *const idem_redis_sync_settings[] = { "CONFIG", "GET", "*appendfsync*", NULL };

static const redis_credentials *credentials_for(const redis_link *link)
{
    const redis_config *const config = &link->store->config;
    return idem_redis_link_is_to_sentinel(link) ? &config->sentinel_credentials
                                                : &config->credentials;
}

static bool is_asked(const redis_link *link, question asked)
{
    const redis_config *const config = &link->store->config;
    if (asked == LOGIN)
        return credentials_for(link)->password != NULL;
    return !link->guides && (asked != DATABASE || config->database != 0) &&
           (asked != SYNC_SETTINGS || config->wait_aof);
}

static question next_question(const redis_link *link, question first)
{
    while (first < QUESTIONS && !is_asked(link, first))
        first++;
    return first;
}

static void ask(redis_link *link, question asked)
{
    redis_output *const output = &link->output;
    const redis_credentials *const login = credentials_for(link);
    if (asked == LOGIN) {
        idem_redis_put_words(
            output, login->user ? (const char *[]){ "AUTH", login->user, login->password, NULL }
                                : (const char *[]){ "AUTH", login->password, NULL });
    } else if (asked == DATABASE) {
        idem_redis_put_command(output, 2);
        idem_redis_put_text(output, "SELECT");
        idem_redis_put_number(output, link->store->config.database);
    } else if (asked == INFO) {
        idem_redis_put_words(output, (const char *[]){ "INFO", NULL });
    } else if (asked == SET_OPTIONS) {
        idem_redis_put_words(output, (const char *[]){ "COMMAND", "DOCS", "SET", NULL });
    } else {
        idem_redis_put_words(output, idem_redis_sync_settings);
    }
}

static bool write_from(redis_link *link, question first, int64_t now_ms)
{
    link->greeting = (redis_greeting){ .question = next_question(link, first),
                                       .repeat_at_ms = now_ms + REPEAT_MS };
    for (question asked = first; asked < QUESTIONS; asked++)
        if (is_asked(link, asked))
            ask(link, asked);
    return link->greeting.question < QUESTIONS;
}

bool idem_redis_greeting_write(redis_link *link)
{
    return write_from(link, LOGIN, link->dialed_ms);
}

bool idem_redis_greeting_repeat(redis_link *link, int64_t now_ms)
{
    const bool is_due = now_ms >= link->greeting.repeat_at_ms || link->facts.hazard.code != IDEM_OK;
    return is_due && link->greeting.question == QUESTIONS && write_from(link, INFO, now_ms);
}

/* No reply to AUTH is quoted, since a server may repeat the password in it. */
static void read_login(redis_link *link, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_STATUS)
        return;
    if (reply->type == REDIS_REPLY_ERROR && strstr(reply->str, "without any password"))
        idem_redis_link_refuse(link, "the URL has a password, but the server has none");
    else
        idem_redis_link_refuse(link, "authentication failed: wrong user name or password");
}

bool idem_redis_may_evict(const char *info)
{
    return strcmp(idem_redis_info(info, "maxmemory_policy").text, "noeviction") != 0 &&
           strcmp(idem_redis_info(info, "maxmemory").text, "0") != 0;
}

static void note_hazard(redis_link *link, const char *what, const char *detail, const char *cure)
{
    if (!link->store->settings.inspect && link->greeting.learned.hazard.code == IDEM_OK)
        idem_error_set(&link->greeting.learned.hazard, IDEM_ERR_STORE, "Redis at %s %s%s; %s",
                       idem_redis_address_text(&link->address).text, what, detail, cure);
}

static void check_kind(redis_link *link, const char *info)
{
    const redis_topology topology = link->store->config.topology;
    if (*idem_redis_info(info, "sentinel_masters").text)
        idem_redis_link_refuse(link, "it is a Sentinel; use redis+sentinel://");
    else if (topology != REDIS_CLUSTER && *idem_redis_info(info, "cluster_enabled").text == '1')
        idem_redis_link_refuse(link, "it is a cluster's node; use redis+cluster://");
    else if (strcmp(idem_redis_info(info, "role").text, "slave") == 0 &&
             !(link->store->settings.inspect && topology == REDIS_SINGLE))
        idem_redis_link_fail(link, "it is a read-only replica");
}

static bool is_at_least(const char *version, long major, long minor)
{
    char *end;
    const long found = strtol(version, &end, 10);
    return found > major || (found == major && *end == '.' && strtol(end + 1, NULL, 10) >= minor);
}

bool idem_redis_has_waitaof(const char *info)
{
    return is_at_least(idem_redis_info(info, "redis_version").text, 7, 2);
}

/* A server that keeps INFO from this user is taken to have said nothing. */
static void read_info(redis_link *link, const char *info)
{
    const redis_config *const config = &link->store->config;
    check_kind(link, info);

    const redis_info_value version = idem_redis_info(info, "redis_version");
    link->greeting.learned.set_nx_get = is_at_least(version.text, 7, 0);
    link->greeting.learned.waitaof = idem_redis_has_waitaof(info);
    if (*version.text && !is_at_least(version.text, 6, 2))
        idem_redis_link_refuse(link, "it is version %s, and idem needs 6.2", version.text);

    const redis_info_value policy = idem_redis_info(info, "maxmemory_policy");
    if (!config->allow_eviction && !*policy.text)
        note_hazard(link, "does not say whether it evicts records", "",
                    "let this user run INFO, or add allow_eviction=true to the URL");
    else if (!config->allow_eviction && idem_redis_may_evict(info))
        note_hazard(link, "may evict records, as its maxmemory-policy is ", policy.text,
                    "set that to noeviction, or add allow_eviction=true to the URL");
    if (config->wait_aof && *idem_redis_info(info, "aof_enabled").text != '1')
        note_hazard(link, "shows no append-only file", "", "wait_aof needs appendonly yes");
}

static bool mentions(const redisReply *reply, const char *word)
{
    for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i < reply->elements; i++)
        if (mentions(reply->element[i], word))
            return true;
    return reply->str && strcasecmp(reply->str, word) == 0;
}

static bool setting_is(const redisReply *settings, const char *name, const char *value)
{
    const redisReply *const found = idem_redis_reply_field(settings, name, REDIS_REPLY_STRING);
    return found && strcmp(found->str, value) == 0;
}

bool idem_redis_always_syncs(const redisReply *settings)
{
    return setting_is(settings, "appendfsync", "always") &&
           !setting_is(settings, "no-appendfsync-on-rewrite", "yes");
}

static void read_sync_settings(redis_link *link, const redisReply *settings)
{
    if (idem_redis_always_syncs(settings))
        link->greeting.learned.waitaof = false;
    else if (!link->greeting.learned.waitaof)
        note_hazard(link, "has no WAITAOF", "",
                    "before 7.2, wait_aof needs CONFIG GET to show appendfsync always and "
                    "no-appendfsync-on-rewrite no");
    else if (setting_is(settings, "appendfsync", "no"))
        note_hazard(link, "never syncs its append-only file", "",
                    "wait_aof needs appendfsync always or everysec");
}

/* An error that is about the connection, whichever command it answers. */
static bool is_turned_away(redis_link *link, const redisReply *reply)
{
    if (idem_redis_reply_is_error(reply, "NOAUTH"))
        idem_redis_link_refuse(link, "it needs a password, and the URL has none");
    else if (idem_redis_reply_is_error(reply, "DENIED"))
        idem_redis_link_refuse(link, "it is in protected mode");
    else if (idem_redis_reply_is_error(reply, "ERR max number of clients"))
        idem_redis_link_fail(link, "it has its maximum number of clients");
    else if (idem_redis_reply_is_error(reply, "BUSY"))
        idem_redis_link_fail(link, "it is busy running a script");
    return link->state == REDIS_LINK_BROKEN;
}

bool idem_redis_greeting_read(redis_link *link, const redisReply *reply)
{
    const question asked = link->greeting.question;
    if (is_turned_away(link, reply))
        return true;
    if (asked == LOGIN)
        read_login(link, reply);
    else if (asked == DATABASE && reply->type == REDIS_REPLY_ERROR)
        idem_redis_link_refuse(link, "cannot select the database: %.*s",
                               idem_redis_error_length(reply), reply->str);
    else if (asked == INFO && !reply->str)
        idem_redis_link_fail(link, "it does not answer as Redis does");
    else if (asked == INFO)
        read_info(link, reply->type == REDIS_REPLY_STRING ? reply->str : "");
    else if (asked == SET_OPTIONS) /* Valkey gives the version 7.2 whatever it can do. */
        link->greeting.learned.set_ifeq = mentions(reply, "IFEQ");
    else if (asked == SYNC_SETTINGS)
        read_sync_settings(link, reply);
    link->greeting.question = next_question(link, asked + 1);
    if (link->greeting.question < QUESTIONS)
        return true;
    link->facts = link->greeting.learned;
    return false;
}
