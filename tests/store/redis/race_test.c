/* Threads on one store, each with its own connection and its own lookups of the server's name. */
#include "store/open.h"
#include "support/redis/server.h"

#include <idem/conformance.h>
#include <stdio.h>

int main(void)
{
    test_redis server = test_redis_start(NULL);
    char url[64];
    snprintf(url, sizeof url, "redis://redis.test:%d?durability=relaxed", server.port);
    idem_store *store;
    idem_error error;
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.only = "race/";
    if (idem_store_open(&store, url, &(idem_store_settings){ .timeout_ms = 20000 }, &error) ||
        idem_conformance_run(store, &options, &error))
        test_die(__FILE__, __LINE__, error.message);
    store->methods->close(store);
    test_redis_stop(&server);
    return 0;
}
