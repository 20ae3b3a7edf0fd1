/* Opening and closing, and the scopes that come ready-made. */
#include "http/settings.h"

#include "base/error.h"
#include "base/options.h"
#include "bus/engine.h"
#include "http/fingerprint/members.h"
#include "http/stored.h"

#include <idem/map.h>

#include <arpa/inet.h>
#include <stdlib.h>

enum { DEFAULT_MAX_KEY_BYTES = 255, DEFAULT_MAX_BODY_BYTES = 16 << 20 };

static idem_status read_numbers(idem_http_options *options, const idem_bus *bus, idem_error *error)
{
    if (options->missing_key_status == 0)
        options->missing_key_status = 400;
    if (options->missing_key_status != 400 && options->missing_key_status != 422)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "missing_key_status must be 400 or 422");
    const idem_option_range ranges[] = {
        { "max_key_bytes", &options->max_key_bytes, DEFAULT_MAX_KEY_BYTES, IDEM_KEY_MAX },
        { "max_body_bytes", &options->max_body_bytes, DEFAULT_MAX_BODY_BYTES,
          IDEM_HTTP_BODY_BYTES_MAX },
        { "max_response_bytes", &options->max_response_bytes, IDEM_RESULT_MAX, IDEM_RESULT_MAX },
        { "wait_ms", &options->wait_ms, bus->engine->options.wait_ms, INT32_MAX },
        { "require_record", &options->require_record, 0, 1 },
        { 0 },
    };
    return idem_options_settle(ranges, error);
}

static idem_status copy_header_name(const char **name, const char *option, idem_arena *memory,
                                    idem_error *error)
{
    if (!*name || !idem_is_token(*name))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "%s must be a header's name, without spaces, colons or line breaks",
                              option);
    if (idem_http_header_is_transient(*name))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "%s cannot be %s, which belongs to one connection or one client",
                              option, *name);
    *name = idem_arena_copy(memory, *name, strlen(*name));
    return *name ? IDEM_OK : idem_error_no_memory(error);
}

static idem_status copy_kept_headers(idem_http *http, idem_error *error)
{
    const char *const *const given = http->options.kept_headers;
    const size_t count = http->options.kept_header_count;
    if (!given || count == 0)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "kept_headers and kept_header_count must be set together");
    /* The copy ends with NULL. */
    const char **const names = idem_arena_alloc(&http->memory, (count + 1) * sizeof *names);
    if (!names)
        return idem_error_no_memory(error);
    http->options.kept_headers = memcpy(names, given, count * sizeof *names);

    idem_status status = IDEM_OK;
    for (size_t i = 0; status == IDEM_OK && i < count; i++)
        status = copy_header_name(&names[i], "an entry of kept_headers", &http->memory, error);
    return status;
}

static idem_status check_command(const idem_http *http, const idem_http_route *route,
                                 idem_error *error)
{
    const idem_http_binding *const binding = route->binding;
    if (binding->field_count == binding->parameter_count + 1 &&
        http->options.scope != idem_http_scope_shared)
        return idem_error_set(
            error, IDEM_ERR_ARGUMENT,
            "'%.60s' has no field for the scope, so one client's key would replay "
            "to another; add an IDEM_SCOPE field that the path does not fill, or "
            "set `scope` to idem_http_scope_shared",
            binding->command->name);
    if (binding->command->transactional && !http->bus->engine->methods.begin)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "route '%.80s' is IDEM_TRANSACTIONAL, and this store has no "
                              "transactions; use SQLite or PostgreSQL",
                              route->pattern);
    return IDEM_OK;
}

static idem_status set_up(idem_http *http, const idem_http_options *given, idem_error *error)
{
    idem_http_options *const options = &http->options;
    idem_status status =
        idem_options_read(options, sizeof *options, given, "idem_http_options", error);
    if (status != IDEM_OK)
        return status;
    if (!options->scope)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "choose whose keys are whose: set `scope` to a function that names "
                              "the user or tenant, to idem_http_scope_by_address, or to "
                              "idem_http_scope_shared");
    if (!options->key_header)
        options->key_header = "Idempotency-Key";
    if (!options->replayed_header)
        options->replayed_header = "Idempotent-Replayed";

    status = read_numbers(options, http->bus, error);
    if (status == IDEM_OK)
        status = copy_header_name(&options->key_header, "key_header", &http->memory, error);
    if (status == IDEM_OK)
        status =
            copy_header_name(&options->replayed_header, "replayed_header", &http->memory, error);
    if (status == IDEM_OK && (options->kept_headers || options->kept_header_count > 0))
        status = copy_kept_headers(http, error);
    if (status == IDEM_OK)
        status = idem_router_build(&http->router, options->routes, options->route_count,
                                   &http->memory, error);
    for (size_t i = 0; status == IDEM_OK && i < http->router.count; i++)
        if (http->router.routes[i].options.binding)
            status = check_command(http, &http->router.routes[i].options, error);
    options->routes = NULL;
    return status;
}

idem_status idem_http_open(idem_http **http, idem_bus *bus, const idem_http_options *options,
                           idem_error *error)
{
    if (http)
        *http = NULL;
    idem_error_clear(error);
    if (!http || !bus)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "`http` or the bus is NULL");
    idem_http *const opened = calloc(1, sizeof *opened);
    if (!opened)
        return idem_error_no_memory(error);
    opened->bus = &bus->engine->root;
    pthread_mutex_init(&opened->large_body, NULL);
    const idem_status status = set_up(opened, options, error);
    if (status == IDEM_OK)
        *http = opened;
    else
        idem_http_close(opened);
    return status;
}

void idem_http_close(idem_http *http)
{
    if (http)
        idem_arena_free(&http->memory);
    free(http);
}

const char *idem_http_scope_by_address(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    const struct sockaddr *const client = exchange->request->client;
    char *const text = idem_arena_alloc(exchange->memory, INET6_ADDRSTRLEN);
    if (!client || !text)
        return NULL;
    if (client->sa_family == AF_INET)
        return inet_ntop(AF_INET, &((const struct sockaddr_in *)(const void *)client)->sin_addr,
                         text, INET6_ADDRSTRLEN);
    if (client->sa_family != AF_INET6)
        return NULL;

    /* A dual-stack server and an IPv4 one must name a client alike. */
    const struct in6_addr *const address =
        &((const struct sockaddr_in6 *)(const void *)client)->sin6_addr;
    return IN6_IS_ADDR_V4MAPPED(address)
               ? inet_ntop(AF_INET, &address->s6_addr[12], text, INET6_ADDRSTRLEN)
               : inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

const char *idem_http_scope_shared(void *context, const idem_http_exchange *exchange)
{
    (void)context, (void)exchange;
    return "*";
}
