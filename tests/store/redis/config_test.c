#include "fixture.h"

TestSuite(redis_url, .fini = close_store);

static redis_config parse(const char *url)
{
    redis_config config;
    cr_assert_eq(idem_redis_config_parse(&config, text_of("%s", url), &error), IDEM_OK, "%s: %s",
                 url, error.message);
    return config;
}

static const char *seed(const redis_config *config, size_t index)
{
    cr_assert_lt(index, config->client.seeds.count);
    return text_of("%s", idem_redis_address_text(&config->client.seeds.items[index]).text);
}

Test(redis_url, defaults_are_safe)
{
    const redis_config config = parse("rediss://cache");
    cr_assert_str_eq(seed(&config, 0), "cache:6379");
    cr_assert_str_eq(config.prefix, "idem:");
    cr_assert(config.client.tls && config.client.verify && !config.allow_eviction &&
              !config.relaxed);
    cr_assert(config.client.database == 0 && !config.client.credentials.password);
}

Test(redis_url, credentials_are_read_as_people_write_them)
{
    static const char *const cases[][3] = {
        { "redis://app:secret@h", "app", "secret" },
        { "redis://:secret@h", "", "secret" },
        { "redis://secret@h", "", "secret" },
        { "redis://app:@h", "app", "" },
        { "redis://a%40b:%2F%3f%23%25+@h", "a@b", "/?#%+" },
        { "redis://app:se@cr:e,t@h/0", "app", "se@cr:e,t" },
        { "redis+unix://app:secret@/run/redis.sock", "app", "secret" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const redis_credentials found = parse(cases[i][0]).client.credentials;
        cr_assert_str_eq(found.user ? found.user : "", cases[i][1]);
        cr_assert_str_eq(found.password, cases[i][2]);
    }
    cr_assert_null(parse("redis://:@h").client.credentials.password);
}

Test(redis_url, hosts_paths_and_databases)
{
    redis_config config = parse("redis://[::1]:7000/3/");
    cr_assert_str_eq(seed(&config, 0), "[::1]:7000");
    cr_assert_eq(config.client.database, 3);

    config = parse("redis+unix:///run/redis@main/my%20sock?DB=2");
    cr_assert_str_eq(seed(&config, 0), "/run/redis@main/my sock");
    cr_assert_eq(config.client.database, 2);

    config = parse("rediss+sentinel://a, b:1 ,[fe80::1%25eth0],a,/my%20main/4?sentinel_password=x");
    cr_assert(config.client.tls && config.client.topology == REDIS_SENTINEL &&
              config.client.database == 4);
    cr_assert_eq(config.client.seeds.count, 3);
    cr_assert_str_eq(seed(&config, 0), "a:26379");
    cr_assert_str_eq(seed(&config, 1), "b:1");
    cr_assert_str_eq(seed(&config, 2), "[fe80::1%eth0]:26379");
    cr_assert_str_eq(config.client.service, "my main");
    cr_assert_str_eq(config.client.sentinel_credentials.password, "x");

    config = parse("redis+cluster://a,b/0?allow_eviction=YES&wait_replicas=2&wait_aof=1&prefix=p:");
    cr_assert(config.allow_eviction && config.wait_aof && config.client.min_replicas == 2);
    cr_assert_str_eq(config.prefix, "p:");
    CHECK(parse("redis://h?Durability=RELAXED").relaxed &&
          !parse("redis://h?durability=full").relaxed);
}

Test(redis_url, a_bad_one_names_its_fault_and_never_the_password)
{
    const char *const cases[][2] = {
        { "redis:h", "needs //" },
        { "redis://", "names no host" },
        { "redis://:secret@", "names no host" },
        { "redis://app:secret", "port" },
        { "redis://h:0", "port" },
        { "redis://h:65536", "port" },
        { "redis://::1", "[::1]" },
        { "redis://[::1", "IPv6" },
        { "redis://a b", "space" },
        { "redis://a,b", "several hosts" },
        { "redis://h/secret", "not a number" },
        { "redis://h/1?db=2", "twice" },
        { "redis://:s/secret@h", "%2F" },
        { "redis://app:123/secret@h", "%2F" },
        { "redis://:s?secret@h", "%3F" },
        { "redis://:s#secret@h", "%23" },
        { "redis://:s@secret/x@h", "%40" },
        { "redis://:secret%@h", "%25" },
        { "redis://h?secret", "unknown parameter" },
        { "redis://h?allow_eviction=secret", "true or false" },
        { "redis://h?durability=secret", "full or relaxed" },
        { "redis://h?wait_replicas=-1", "wait_replicas" },
        { "redis://h?prefix={a}", "prefix" },
        { text_of("redis://h?prefix=%065d", 0), "prefix" },
        { text_of("redis://%0256d", 0), "too long" },
        { "redis://h?ca_file=ca.crt", "rediss" },
        { "rediss://h?key_file=k", "without cert_file" },
        { "redis://h?sentinel_password=secret", "redis+sentinel://" },
        { "redis+sentinel://h", "no service" },
        { "redis+sentinel://h/m?sentinel_password=s@secret", "%40" },
        { "redis+cluster://h/1", "only database 0" },
        { "redis+unix://run/redis.sock", "absolute path" },
        { text_of("redis+unix:///%0107d", 0), "107 bytes" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        redis_config config;
        cr_assert_eq(idem_redis_config_parse(&config, text_of("%s", cases[i][0]), &error),
                     IDEM_ERR_ARGUMENT, "%s", cases[i][0]);
        CONTAINS(error.message, cases[i][1]);
        LACKS(error.message, "secret");
    }
}
