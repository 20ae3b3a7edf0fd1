#include "store/sql/postgresql/config.h"

#include "base/ascii.h"
#include "base/buffer.h"
#include "base/error.h"

/* The server notices a client that died in a query, or whose machine did, and frees its key. */
static const char watch_client[] = "-c client_connection_check_interval=1000 ";
static const char watch_machine[] =
    "-c tcp_keepalives_idle=15 "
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
static idem_status split(char *url, idem_buffer *ours, const char **allow_async,
                         idem_buffer *theirs, idem_error *error)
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
        } else if (idem_caseless_starts(parameter, "allow_async_failover=")) {
            *allow_async = strchr(parameter, '=') + 1;
        } else if (*parameter) {
            append(theirs, separator);
            append(theirs, parameter);
            separator = "&";
        }
    }
    return finish(ours) && finish(theirs) ? IDEM_OK : idem_error_no_memory(error);
}

static char *value_of(const PQconninfoOption *options, const char *keyword)
{
    static char none[1];
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val ? options->val : none;
}

static size_t count_items(const char *list)
{
    size_t count = *list != '\0';
    for (; *list; list++)
        count += *list == ',';
    return count;
}

/* The next item of a list; its only one serves every host. */
static const char *next_item(char **list, idem_arena *memory, const char *empty, bool *failed)
{
    const size_t length = strcspn(*list, ",");
    const char *const item = length ? idem_arena_copy(memory, *list, length) : empty;
    *failed |= length && !item;
    *list += (*list)[length] ? length + 1 : 0;
    return item;
}

static idem_status read_hosts(idem_pg_config *config, idem_arena *memory,
                              const PQconninfoOption *options, idem_error *error)
{
    char *names = value_of(options, "host"), *addresses = value_of(options, "hostaddr");
    char *ports = value_of(options, "port");
    if (ports[strspn(ports, "0123456789, ")] != '\0')
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the postgresql:// URL's port is not a number");
    const size_t count = count_items(*addresses ? addresses : names);
    if (count > 1 && ((*names && count_items(names) != count) ||
                      (count_items(ports) > 1 && count_items(ports) != count)))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the postgresql:// URL's lists of hosts and ports differ in length");
    config->host_count = count > 1 ? count : 1;
    config->hosts = idem_arena_alloc(memory, config->host_count * sizeof *config->hosts);
    bool failed = !config->hosts;
    for (size_t i = 0; count > 1 && i < count && !failed; i++) {
        config->hosts[i].name = next_item(&names, memory, NULL, &failed);
        config->hosts[i].address = next_item(&addresses, memory, NULL, &failed);
        config->hosts[i].port = next_item(&ports, memory, "5432", &failed);
    }
    return failed ? idem_error_no_memory(error) : IDEM_OK;
}

static idem_status read_options(idem_pg_config *config, idem_arena *memory,
                                const PQconninfoOption *options, idem_error *error)
{
    for (int watches = 0; watches < 2; watches++) {
        idem_buffer text = { .arena = memory };
        append(&text, watches ? watch_client : "");
        append(&text, watch_machine);
        append(&text, value_of(options, "options"));
        append(&text, confine_writes);
        if (!(config->direct_options[watches] = finish(&text)))
            return idem_error_no_memory(error);
    }
    return read_hosts(config, memory, options, error);
}

/* An operator may look at a standby, unless the URL says otherwise. */
static const char *choose_target(const idem_pg_config *config, const PQconninfoOption *written)
{
    const char *const target = value_of(written, "target_session_attrs");
    if (!config->settings.inspect)
        return "any";
    /* "read-write" would trip over `confine_writes`. */
    return strcmp(target, "read-write") == 0 ? "primary" : NULL;
}

/* With the service file and the environment. The bad target stops libpq before it connects. */
static PQconninfoOption *complete(const char *url)
{
    PGconn *const session =
        PQconnectStartParams((const char *const[]){ "dbname", "target_session_attrs", NULL },
                             (const char *const[]){ url, "none" }, 1);
    PQconninfoOption *const options = PQconninfo(session);
    PQfinish(session);
    return options;
}

idem_status idem_pg_config_read(idem_pg_config *config, idem_arena *memory, const char *url,
                                const idem_store_settings *settings, idem_error *error)
{
    char *const copy = idem_arena_copy(memory, url, strlen(url));
    idem_buffer ours = { .arena = memory }, theirs = { .arena = memory };
    const char *allow_async = "false";
    idem_status status =
        copy ? split(copy, &ours, &allow_async, &theirs, error) : idem_error_no_memory(error);
    *config = (idem_pg_config){ .url = (const char *)theirs.data };
    if (status == IDEM_OK)
        status = idem_sql_settings_read(&config->settings, (char *)ours.data, settings, error);
    if (status != IDEM_OK)
        return status;
    const bool allowed = idem_caseless_equal(allow_async, "true");
    if (!allowed && !idem_caseless_equal(allow_async, "false"))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "allow_async_failover must be true or false");

    PQconninfoOption *options = PQconninfoParse(config->url, NULL);
    if (!options)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the postgresql:// URL has a bad percent-escape or address, or a "
                              "parameter that is not table, durability, allow_async_failover or "
                              "one of libpq's");
    config->target = choose_target(config, options);
    PQconninfoFree(options);

    options = complete(config->url);
    status = options ? read_options(config, memory, options, error) : idem_error_no_memory(error);
    PQconninfoFree(options);
    config->needs_standby = config->host_count > 1 && !allowed && !config->settings.accepts_risks;
    return status;
}

idem_status idem_pg_config_read_parameters(idem_pg_config *config, idem_arena *memory,
                                           const char *query, const idem_store_settings *settings,
                                           idem_error *error)
{
    *config = (idem_pg_config){ .host_count = 1 };
    char *const copy = idem_arena_copy(memory, query, query ? strlen(query) : 0);
    return copy ? idem_sql_settings_read(&config->settings, copy, settings, error)
                : idem_error_no_memory(error);
}
