#include "store/redis/config.h"

#include "base/ascii.h"
#include "store/url.h"

#include <stdio.h>
#include <string.h>
#include <sys/un.h>

enum { REDIS_PORT = 6379, SENTINEL_PORT = 26379, WAIT_REPLICAS_MAX = 1000 };

/* Each reader below returns what is wrong with its part of the URL, or NULL. */

static const char bad_escape[] = "has a bad percent-escape; write % as %25";

static const char *read_scheme(redis_options *options, const char *scheme, bool *is_unix)
{
    if (strncmp(scheme, "redis", strlen("redis")) != 0)
        return "has an unknown scheme";
    scheme += strlen("redis");
    options->tls = *scheme == 's';
    scheme += options->tls;
    *is_unix = !options->tls && strcmp(scheme, "+unix") == 0;
    if (strcmp(scheme, "+sentinel") == 0)
        options->topology = REDIS_SENTINEL;
    else if (strcmp(scheme, "+cluster") == 0)
        options->topology = REDIS_CLUSTER;
    else if (*scheme && !*is_unix)
        return "has an unknown scheme";
    return NULL;
}

/* A lone word is a password, as it is for redis-cli. */
static const char *read_credentials(redis_credentials *credentials, char *text)
{
    char *const user = strchr(text, ':') ? strsep(&text, ":") : NULL;
    if ((user && !idem_url_decode(user)) || !idem_url_decode(text))
        return bad_escape;
    credentials->user = user && *user ? user : NULL;
    credentials->password = credentials->user || *text ? text : NULL;
    return NULL;
}

static bool is_printable_without(const char *text, const char *banned)
{
    for (; *text; text++)
        if (*text <= ' ' || *text > '~' || strchr(banned, *text))
            return false;
    return true;
}

static const char *read_host(redis_options *options, char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' '; length--)
        text[length - 1] = '\0';
    const bool bracketed = *text == '[';
    text += bracketed;
    char *const host = strsep(&text, bracketed ? "]" : ":");
    if (bracketed) {
        if (!text || (*text && *text != ':'))
            return "has a bad IPv6 address; write it as [::1]:6379";
        text += *text == ':';
    } else if (text && strchr(text, ':')) {
        return "has a host with several colons; write an IPv6 address as [::1]:6379";
    }

    uint64_t port = options->topology == REDIS_SENTINEL ? SENTINEL_PORT : REDIS_PORT;
    if (text && *text && (!idem_url_number(text, UINT16_MAX, &port) || port == 0))
        return "has a port that is not a number from 1 to 65535";
    if (*host == '\0')
        return "names no host";
    if (!idem_url_decode(host))
        return bad_escape;
    redis_address address;
    if (!is_printable_without(host, "[]") ||
        !idem_redis_address_set(&address, host, (long long)port))
        return "has a host name that is too long, or holds a space or an odd character";
    if (options->seeds.count == REDIS_ADDRESSES_MAX)
        return "names more than 32 hosts";
    idem_redis_addresses_add(&options->seeds, &address);
    return NULL;
}

static const char *read_hosts(redis_options *options, char *hosts)
{
    if (options->topology == REDIS_SINGLE && strchr(hosts, ','))
        return "names several hosts, which only redis+sentinel:// and redis+cluster:// take";
    const char *problem;
    do /* the list may end with a comma */
        problem = read_host(options, strsep(&hosts, ","));
    while (hosts && *hosts && !problem);
    return problem;
}

/* `path` lacks its leading slash. */
static const char *read_socket_path(redis_options *options, const char *hosts, char *path)
{
    if (*hosts || !path || !*path)
        return "needs an absolute path, as in redis+unix:///run/redis.sock";
    if (!idem_url_decode(path))
        return bad_escape;
    if (strlen(path) + 1 >= sizeof((struct sockaddr_un){ 0 }.sun_path))
        return "has a socket path of more than 107 bytes";
    snprintf(options->seeds.items[0].host, sizeof options->seeds.items[0].host, "/%s", path);
    options->seeds.count = 1;
    return NULL;
}

static const char *read_service(redis_options *options, char *service)
{
    if (!service || *service == '\0')
        return "names no service, as in redis+sentinel://host:26379/mymaster";
    options->service = service;
    return idem_url_decode(service) ? NULL : bad_escape;
}

static const char *read_database(redis_options *options, char *in_path, const char *in_query)
{
    if (in_path && *in_path && in_path[strlen(in_path) - 1] == '/')
        in_path[strlen(in_path) - 1] = '\0';
    if (in_path && *in_path && in_query)
        return "gives the database twice";
    const char *const text = in_path && *in_path ? in_path : in_query;
    if (text && !idem_url_number(text, INT32_MAX, &options->database))
        return "has a database that is not a number";
    if (options->topology == REDIS_CLUSTER && options->database != 0)
        return "names a database, but a cluster has only database 0";
    return NULL;
}

static bool read_flag(const char *text, bool *flag)
{
    static const char *const words[] = { "false", "true", "0", "1", "no", "yes", "off", "on" };
    for (size_t i = 0; text && i < sizeof words / sizeof *words; i++) {
        if (idem_caseless_equal(text, words[i])) {
            *flag = i % 2 == 1;
            return true;
        }
    }
    return !text;
}

enum {
    DB,
    PREFIX,
    DURABILITY,
    ALLOW_EVICTION,
    WAIT_REPLICAS,
    WAIT_AOF,
    CA_FILE,
    CERT_FILE,
    KEY_FILE,
    SERVER_NAME,
    VERIFY,
    SENTINEL_USER,
    SENTINEL_PASSWORD,
    PARAMETERS
};

static const char *read_tls(redis_options *options, const idem_url_parameter given[PARAMETERS])
{
    for (size_t i = CA_FILE; i <= VERIFY; i++)
        if (given[i].value && !options->tls)
            return "has a TLS parameter, so its scheme must start with rediss";
    options->ca_file = given[CA_FILE].value;
    options->cert_file = given[CERT_FILE].value;
    options->key_file = given[KEY_FILE].value;
    options->server_name = given[SERVER_NAME].value;
    if (options->key_file && !options->cert_file)
        return "has key_file without cert_file";
    return read_flag(given[VERIFY].value, &options->verify) ? NULL
                                                            : "needs true or false for verify";
}

static const char *read_parameters(redis_config *config, const idem_url_parameter given[PARAMETERS])
{
    redis_options *const options = &config->client;
    if (given[PREFIX].value)
        config->prefix = given[PREFIX].value;
    /* Braces would steer the choice of slot, and the others mean something to SCAN. */
    if (strlen(config->prefix) > REDIS_PREFIX_MAX ||
        !is_printable_without(config->prefix, "{}*?[]\\"))
        return "needs a prefix of at most 64 ASCII characters, with no space and none of {}*?[]\\";
    const char *const durability = given[DURABILITY].value ? given[DURABILITY].value : "full";
    config->relaxed = idem_caseless_equal(durability, "relaxed");
    if (!config->relaxed && !idem_caseless_equal(durability, "full"))
        return "needs full or relaxed for durability";
    if (!read_flag(given[ALLOW_EVICTION].value, &config->allow_eviction))
        return "needs true or false for allow_eviction";
    if (!read_flag(given[WAIT_AOF].value, &config->wait_aof))
        return "needs true or false for wait_aof";
    if (given[WAIT_REPLICAS].value &&
        !idem_url_number(given[WAIT_REPLICAS].value, WAIT_REPLICAS_MAX, &options->min_replicas))
        return "needs a number from 0 to 1000 for wait_replicas";

    redis_credentials *const sentinel = &options->sentinel_credentials;
    *sentinel = (redis_credentials){ given[SENTINEL_USER].value, given[SENTINEL_PASSWORD].value };
    if (sentinel->user && !sentinel->password)
        return "has sentinel_user without sentinel_password";
    if (sentinel->password && options->topology != REDIS_SENTINEL)
        return "has sentinel_password, which only redis+sentinel:// takes";
    return read_tls(options, given);
}

/* Reads all but the query and the database, and leaves those parts in `*query` and `*path`. */
static const char *read_location(redis_options *options, char *url, char **path, char **query)
{
    bool is_unix;
    const char *problem = read_scheme(options, strsep(&url, ":"), &is_unix);
    if (problem)
        return problem;
    if (!url || strncmp(url, "//", 2) != 0)
        return "needs // after its scheme";
    url += 2;

    /* A guess at where such a password ends could send a part of it to the resolver or a log. */
    const size_t authority_length = strcspn(url, "/?");
    if (strchr(url, '#') || (authority_length > 0 && strchr(url + authority_length, '@')))
        return "has a '#', or an '@' after a '/' or '?'; in a password or a parameter, write "
               "/ as %2F, ? as %3F, # as %23 and @ as %40";

    *query = url;
    *path = strsep(query, "?");
    char *hosts = strsep(path, "/");
    char *const at = strrchr(hosts, '@');
    if (at) {
        *at = '\0';
        problem = read_credentials(&options->credentials, hosts);
        hosts = at + 1;
    }
    if (!problem && is_unix)
        return read_socket_path(options, hosts, strsep(path, ""));
    if (!problem)
        problem = read_hosts(options, hosts);
    if (!problem && options->topology == REDIS_SENTINEL)
        problem = read_service(options, strsep(path, "/"));
    return problem;
}

idem_status idem_redis_config_parse(redis_config *config, char *url, idem_error *error)
{
    idem_url_parameter given[PARAMETERS] = {
        [DB] = { .name = "db" },
        [PREFIX] = { .name = "prefix" },
        [DURABILITY] = { .name = "durability" },
        [ALLOW_EVICTION] = { .name = "allow_eviction" },
        [WAIT_REPLICAS] = { .name = "wait_replicas" },
        [WAIT_AOF] = { .name = "wait_aof" },
        [CA_FILE] = { .name = "ca_file" },
        [CERT_FILE] = { .name = "cert_file" },
        [KEY_FILE] = { .name = "key_file" },
        [SERVER_NAME] = { .name = "server_name" },
        [VERIFY] = { .name = "verify" },
        [SENTINEL_USER] = { .name = "sentinel_user" },
        [SENTINEL_PASSWORD] = { .name = "sentinel_password" },
    };
    *config = (redis_config){ .prefix = "idem:", .client.verify = true };
    char *path = NULL;
    char *query = NULL;
    const char *problem = read_location(&config->client, url, &path, &query);
    config->has_parameters = query != NULL;
    if (!problem && idem_url_parameters(query, given, PARAMETERS, error) != IDEM_OK)
        return IDEM_ERR_ARGUMENT;
    if (!problem)
        problem = read_database(&config->client, path, given[DB].value);
    if (!problem)
        problem = read_parameters(config, given);
    return problem ? idem_error_set(error, IDEM_ERR_ARGUMENT, "the Redis URL %s", problem)
                   : IDEM_OK;
}
