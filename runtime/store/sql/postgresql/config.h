/* What a postgresql: URL says. */
#pragma once

#include "base/arena.h"
#include "store/sql/table.h"

#include <libpq-fe.h>

/* NULL leaves a part to the URL. */
typedef struct idem_pg_host {
    const char *name, *address, *port;
} idem_pg_host;

typedef struct idem_pg_config {
    idem_sql_settings settings;
    const char *url;               /* for libpq */
    const char *direct_options[2]; /* by whether the server can watch its clients */
    const char *target;            /* libpq's target_session_attrs */
    idem_pg_host *hosts;
    size_t host_count;
    bool needs_standby; /* a synchronous one, since the URL provides for a failover */
} idem_pg_config;

/* Its texts are put in `memory`. No message quotes the URL, as libpq's own would. */
idem_status idem_pg_config_read(idem_pg_config *config, idem_arena *memory, const char *url,
                                const idem_store_settings *settings, idem_error *error);

/* For a store that dials nothing: only idem's own part of a URL's query, which may be NULL. */
idem_status idem_pg_config_read_parameters(idem_pg_config *config, idem_arena *memory,
                                           const char *query, const idem_store_settings *settings,
                                           idem_error *error);
