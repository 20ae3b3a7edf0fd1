/* A PostgreSQL URL gives parameters for libpq or a message. Only the parser runs. */
#include "fuzz.h"
#include "store/sql/postgresql/config.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *url;
    char *rest = strndup((const char *)data, size);
    REQUIRE(asprintf(&url, "postgresql:%s", rest) > 0);

    idem_pg_config config;
    idem_arena memory = { 0 };
    idem_error error = { 0 };
    idem_status status =
        idem_pg_config_read(&config, &memory, url, &(idem_store_settings){ 0 }, &error);
    if (status == IDEM_OK) {
        REQUIRE(*config.settings.table && *config.settings.table != ' ');
        REQUIRE(config.url && config.direct_options[0] && config.hosts);
    } else {
        /* The seeds' password, which a mutation may have moved anywhere in the URL. */
        REQUIRE(status == IDEM_ERR_ARGUMENT && *error.message && !strstr(error.message, "hunter2"));
    }
    idem_arena_free(&memory);
    free(url);
    free(rest);
    return 0;
}
