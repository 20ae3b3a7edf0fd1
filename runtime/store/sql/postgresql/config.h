/* What a postgresql: URL says. */
#pragma once

#include "base/arena.h"
#include "store/sql/table.h"

typedef struct idem_pg_config {
    idem_sql_settings settings;
    const char *url, *options; /* for libpq */
    const char *target;        /* its target_session_attrs, or NULL for the URL's own */
    bool several_hosts;
} idem_pg_config;

/* Its texts are put in `memory`. No message quotes the URL, as libpq's own would. */
idem_status idem_pg_config_read(idem_pg_config *config, idem_arena *memory, const char *url,
                                const idem_store_settings *settings, idem_error *error);
