#include "store/sql/postgresql/config.h"

#include "base/ascii.h"
#include "base/buffer.h"
#include "base/error.h"

#include <libpq-fe.h>
#include <stdlib.h>

/* The server notices a client that died in a query, or whose machine did, and frees its key. */
static const char watch_client[] =
    "-c client_connection_check_interval=1000 -c tcp_keepalives_idle=15 "
    "-c tcp_keepalives_interval=5 -c tcp_keepalives_count=3 -c tcp_user_timeout=30000 ";

/* A handler that loses its transaction, or even its session, cannot go on writing without it. */
static const char confine_writes[] = " -c default_transaction_read_only=on";

static void append(idem_buffer *buffer, const char *text)
{
    idem_buffer_append(buffer, text, strlen(text));
}

static char *finish(idem_buffer *buffer)
{
    idem_buffer_append(buffer, "", 1);
    return buffer->failed ? NULL : (char *)buffer->data;
}

/* libpq would keep the space of "a, b" in the second name, which only a failover would show. */
static void drop_spaces(char *hosts)
{
    char *out = hosts;
    for (; *hosts && *hosts != '/'; hosts++)
        if (*hosts != ' ')
            *out++ = *hosts;
    memmove(out, hosts, strlen(hosts) + 1);
}

/* Split the URL into idem's parameters and what libpq is to read. */
static idem_status split(char *url, idem_buffer *ours, idem_buffer *theirs, idem_error *error)
{
    char *host = strchr(url, ':');
    if (!host || strncmp(host, "://", 3) != 0)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the URL must start with postgresql://");
    host += 3;
    const size_t user = strcspn(host, "@/");
    /* In "host?password=a@b", libpq takes all before the @ for a login. */
    const char *const mark = host[user] == '@' ? memchr(host, '?', user) : NULL;
    const bool swallows_query = mark && strcspn(mark, "=") < strcspn(mark, "@");
    host += host[user] == '@' ? user + 1 : 0;

    char *query = host;
    strsep(&query, "?");
    /* Part of a password would be taken for a host or a database, and shown in messages. */
    if (swallows_query || strchr(host, '@'))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the postgresql:// URL has a stray @; in a name or a password, "
                              "write @ as %%40, / as %%2F and ? as %%3F");
    drop_spaces(host);
    append(theirs, url);
    for (const char *separator = "?"; query;) {
        const char *const parameter = strsep(&query, "&");
        if (idem_caseless_starts(parameter, "table=") ||
            idem_caseless_starts(parameter, "durability=")) {
            append(ours, "&");
            append(ours, parameter);
        } else if (*parameter) {
            append(theirs, separator);
            append(theirs, parameter);
            separator = "&";
        }
    }
    return finish(ours) && finish(theirs) ? IDEM_OK : idem_error_no_memory(error);
}

static const char *value_of(const PQconninfoOption *options, const char *keyword,
                            const char *variable)
{
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    const char *const value = options->keyword && options->val ? options->val : getenv(variable);
    return value ? value : "";
}

static idem_status read_options(idem_pg_config *config, idem_arena *memory,
                                const PQconninfoOption *options, idem_error *error)
{
    const char *const port = value_of(options, "port", "PGPORT");
    if (port[strspn(port, "0123456789, ")] != '\0')
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the postgresql:// URL's port is not a number");
    config->several_hosts = strchr(value_of(options, "host", "PGHOST"), ',') ||
                            strchr(value_of(options, "hostaddr", "PGHOSTADDR"), ',');

    /* A standby may lack the latest records. "read-write" would trip over `confine_writes`. */
    const char *const target = value_of(options, "target_session_attrs", "PGTARGETSESSIONATTRS");
    if (!config->settings.inspect || strcmp(target, "read-write") == 0)
        config->target = "primary";

    idem_buffer text = { .arena = memory };
    append(&text, watch_client);
    append(&text, value_of(options, "options", "PGOPTIONS"));
    append(&text, confine_writes);
    config->options = finish(&text);
    return config->options ? IDEM_OK : idem_error_no_memory(error);
}

idem_status idem_pg_config_read(idem_pg_config *config, idem_arena *memory, const char *url,
                                const idem_store_settings *settings, idem_error *error)
{
    char *const copy = idem_arena_copy(memory, url, strlen(url));
    idem_buffer ours = { .arena = memory }, theirs = { .arena = memory };
    idem_status status = copy ? split(copy, &ours, &theirs, error) : idem_error_no_memory(error);
    *config = (idem_pg_config){ .url = (const char *)theirs.data };
    if (status == IDEM_OK)
        status = idem_sql_settings_read(&config->settings, (char *)ours.data, settings, error);
    if (status != IDEM_OK)
        return status;

    PQconninfoOption *const options = PQconninfoParse(config->url, NULL);
    if (!options)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the postgresql:// URL has a bad percent-escape or address, or a "
                              "parameter that is not table, durability or one of libpq's");
    status = read_options(config, memory, options, error);
    PQconninfoFree(options);
    return status;
}
