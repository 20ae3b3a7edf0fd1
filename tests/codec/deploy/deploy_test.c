/* Two builds of one service share a Redis. BEFORE and AFTER are their paths. */
#include "support/check.h"
#include "support/redis/server.h"

#include <stdio.h>

#define ORDER "#107 paid 2 tea 1 pot IDEM_OK"

static test_redis server;

static void start(void)
{
    server = test_redis_start(NULL);
}

static void stop(void)
{
    test_redis_stop(&server);
}

TestSuite(deploy, .init = start, .fini = stop);

static const char *run(const char *build, const char *what, const char *key, const char *cents)
{
    int code;
    const char *output =
        test_run((const char *[]){ build, server.url, what, key, cents, NULL }, &code);
    cr_assert_eq(code, 0, "%s", output);
    return output;
}

static void expect_run(const char *build, const char *what, const char *cents, const char *wanted)
{
    const char *output = run(build, what, "request-1", cents);
    cr_expect_str_eq(output, wanted, "got \"%s\", not \"%s\"", output, wanted);
}

Test(deploy, the_next_build_replays_what_the_last_one_stored)
{
    expect_run(BEFORE, "order", "1999", "ran " ORDER);
    expect_run(AFTER, "order", "1999", ORDER);
    expect_run(AFTER, "order", "2000", "IDEM_ERR_KEY_REUSED");
    expect_run(BEFORE, "order", "1999", ORDER);
}

Test(deploy, a_rollback_replays_what_the_newer_build_stored)
{
    expect_run(AFTER, "order", "1999", "ran " ORDER);
    expect_run(BEFORE, "order", "1999", ORDER);
}

Test(deploy, a_renamed_result_field_is_unreplayable_and_its_record_stays)
{
    expect_run(BEFORE, "refund", "0", "ran IDEM_OK");
    expect_run(AFTER, "refund", "0", "IDEM_ERR_UNREPLAYABLE");
    expect_run(BEFORE, "refund", "0", "IDEM_OK");
}

Test(deploy, a_damaged_record_gives_an_error_and_never_a_second_run)
{
    expect_run(BEFORE, "order", "1999", "ran " ORDER);
    redisReply *key = test_redis_command(&server, "RANDOMKEY");
    redisReply *value = test_redis_command(&server, "GET %s", key->str);
    cr_assert_gt(value->len, 60);

    for (size_t at = 0; at < value->len; at += at < 2 ? 1 : 7) {
        test_redis_run(&server, "SET %s %b KEEPTTL", key->str, value->str, at);
        const char *output = run(AFTER, "order", "request-1", "1999");
        cr_expect_eq(strncmp(output, "IDEM_ERR_", 9), 0, "cut at %zu: %s", at, output);

        /* A changed byte may still be a record, such as one with another owner. */
        value->str[at] ^= 0x5d;
        test_redis_run(&server, "SET %s %b KEEPTTL", key->str, value->str, (size_t)value->len);
        value->str[at] ^= 0x5d;
        output = run(AFTER, "order", "request-1", "1999");
        cr_expect_null(strstr(output, "ran "), "changed at %zu", at);
    }
    freeReplyObject(key);
    freeReplyObject(value);
}
