/*
 * ctl-bench IDEMCTL SEED [RECORDS]: idemctl beside the own client of the store in IDEM_TEST_URL.
 *
 * Each figure is a whole process's time. The client is the floor: it decodes and sorts nothing,
 * and it purges in one statement, which holds its locks throughout.
 */
#include "bench/measure.h"
#include "codec/identity.h"
#include "support/process.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct command {
    const char *argv[8];
    const char *const *before; /* run first, and not timed */
} command;

static const char *idemctl, *seed, *url;

static void run(const char *const argv[])
{
    REQUIRE(test_wait(test_spawn(argv, "/dev/null")) == 0);
}

static double time_command(void *context)
{
    const command *const timed = context;
    if (timed->before)
        run(timed->before);
    const double start = bench_seconds();
    run(timed->argv);
    return (bench_seconds() - start) * 1000;
}

static void compare(const char *work, long records, int rounds, command ours, command floor)
{
    char title[128];
    snprintf(title, sizeof title, "%s, %ld records: %s", bench_store_name(), records, work);
    ours.before = floor.before;
    bench_compare(title, "ms", rounds,
                  (bench_contender[]){ { "idemctl", time_command, &ours },
                                       { floor.argv[0], time_command, &floor },
                                       { 0 } });
}

static bool is_store(const char *scheme)
{
    return strncmp(url, scheme, strlen(scheme)) == 0;
}

static command sql(const char *statement)
{
    if (is_store("sqlite:"))
        return (command){ .argv = { "sqlite3", url + strlen("sqlite:"), statement } };
    return (command){ .argv = { "psql", "-XAt", url, "-c", statement } };
}

/* The address in a cluster's URL, which redis-cli cannot read. */
static const char *cluster_node(void)
{
    return url + strlen("redis+cluster://");
}

static command redis_get(const char *key)
{
    if (is_store("redis:"))
        return (command){ .argv = { "redis-cli", "-u", url, "get", key } };
    return (command){ .argv = { "redis-cli", "-c", "-p", strrchr(cluster_node(), ':') + 1, "get",
                                key } };
}

static command redis_keys(void)
{
    if (is_store("redis:"))
        return (command){ .argv = { "redis-cli", "-u", url, "keys", "idem:*" } };
    return (
        command){ .argv = { "redis-cli", "--cluster", "call", cluster_node(), "keys", "idem:*" } };
}

static void compare_show(long records)
{
    const idem_bytes key = { (const unsigned char *)"7", 1 };
    const idem_digest id =
        idem_record_id(&(idem_address){ IDEM_RECORD_OF_COMMAND, "", "paid", NULL, 0, &key, 1 });
    char text[128] = "idem:";
    command floor;
    if (is_store("redis")) {
        EVP_EncodeBlock((unsigned char *)text + strlen(text), id.bytes, sizeof id.bytes);
        *strchr(text, '=') = '\0';
        for (char *c = text; (c = strpbrk(c, "+/"));)
            *c = *c == '+' ? '-' : '_';
        floor = redis_get(text);
    } else {
        char *end = stpcpy(text, "SELECT * FROM idem_records WHERE id = ");
        end = stpcpy(end, is_store("sqlite:") ? "x'" : "'\\x");
        for (size_t i = 0; i < sizeof id.bytes; i++)
            end += sprintf(end, "%02x", id.bytes[i]);
        stpcpy(end, "'");
        floor = sql(text);
    }
    compare("show", records, 15,
            (command){ .argv = { idemctl, "show", "--command", "paid", "--key", "7" } }, floor);
}

static void compare_at(long records)
{
    char all[24], few[24], expired[24];
    snprintf(all, sizeof all, "%ld", records);
    snprintf(few, sizeof few, "%ld", records / 100);
    snprintf(expired, sizeof expired, "%ld", records / 10);
    run((const char *[]){ seed, "fill", "done", all, "paid", NULL });
    run((const char *[]){ seed, "fill", "pending", few, "running", NULL });

    compare_show(records);
    compare("list the unfinished 1%", records, 5, (command){ .argv = { idemctl, "list" } },
            is_store("redis") ? redis_keys() : sql("SELECT * FROM idem_records WHERE state < 3"));
    if (is_store("redis"))
        return;

    command floor = sql("DELETE FROM idem_records WHERE expires_at_ms < "
                        "(SELECT max(expires_at_ms) FROM idem_records) - 1800000");
    floor.before = (const char *[]){ seed, "fill", "expired", expired, "old", NULL };
    compare("purge another 10%", records, 3, (command){ .argv = { idemctl, "purge" } }, floor);
}

int main(int argc, char **argv)
{
    char *const given = getenv("IDEM_TEST_URL");
    REQUIRE(argc >= 3 && given && setenv("IDEM_STORE", given, 1) == 0);
    url = given;
    if (is_store("redis")) /* redis-cli takes no parameters */
        given[strcspn(given, "?")] = '\0';
    idemctl = argv[1];
    seed = argv[2];
    compare_at(1000);
    compare_at(argc > 3 ? strtol(argv[3], NULL, 10) : 200000);
}
