/* A Redis URL gives a usable configuration or a message. Only the parser runs. */
#include "fuzz.h"
#include "store/redis/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first byte picks the scheme, which the caller of the parser has always checked. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const schemes[] = {
        "redis",           "rediss",        "redis+unix",     "redis+sentinel",
        "rediss+sentinel", "redis+cluster", "rediss+cluster",
    };
    if (size == 0)
        return 0;
    char *url;
    const char *scheme = schemes[(unsigned)(data[0] - '0') % (sizeof schemes / sizeof *schemes)];
    char *rest = strndup((const char *)data + 1, size - 1);
    REQUIRE(asprintf(&url, "%s:%s", scheme, rest) > 0);

    redis_config config;
    idem_error error = { 0 };
    idem_status status = idem_redis_config_parse(&config, url, &error);
    if (status == IDEM_OK) {
        REQUIRE(config.client.seeds.count >= 1 && config.client.seeds.count <= REDIS_ADDRESSES_MAX);
        REQUIRE(strlen(config.prefix) <= REDIS_PREFIX_MAX);
        REQUIRE(config.client.tls == (scheme[strlen("redis")] == 's'));
        REQUIRE(config.client.topology != REDIS_SENTINEL || *config.client.service);
        for (size_t i = 0; i < config.client.seeds.count; i++) {
            const redis_address *seed = &config.client.seeds.items[i];
            REQUIRE(*seed->host && strstr(idem_redis_address_text(seed).text, seed->host));
            REQUIRE((seed->port == 0) == (strcmp(scheme, "redis+unix") == 0));
        }
    } else {
        /* The seeds' password, which a mutation may have moved anywhere in the URL. */
        REQUIRE(status == IDEM_ERR_ARGUMENT && *error.message && !strstr(error.message, "hunter2"));
    }
    free(url);
    free(rest);
    return 0;
}
