/* Which dispatches count as the same. */
#include "fixture.h"

BUS_SUITE(keys);

#define SHIP(...) ship_dispatch(bus, &(ship){ __VA_ARGS__ }, &reply)
#define TOP_UP(...) top_up_dispatch(bus, &(top_up){ __VA_ARGS__ }, &result, &reply)

Test(keys, changed_payload_is_refused_and_the_original_still_replays)
{
    EXPECT_STATUS(IDEM_OK, CHARGE("secret-key", 1500));
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, CHARGE("secret-key", 9900));
    CHECK(result.amount == 0 && !strstr(reply.error.message, "secret-key"));
    EXPECT_STATUS(IDEM_OK, CHARGE("secret-key", 1500));
    CHECK(reply.replayed && shared->runs == 1 && NOTICES(KEY_REUSED) == 1);
}

Test(keys, commands_do_not_share_a_key)
{
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 1));
    EXPECT_STATUS(IDEM_OK, REFUND("k", 1));
    CHECK(shared->runs == 2);
}

Test(keys, scope_and_every_key_field_count)
{
    for (int round = 0; round < 2; round++) {
        EXPECT_STATUS(IDEM_OK, SHIP("acme", 0, "1"));
        EXPECT_STATUS(IDEM_OK, SHIP("other", 0, "1"));
        EXPECT_STATUS(IDEM_OK, SHIP("acme", 1, "11"));
        EXPECT_STATUS(IDEM_OK, SHIP("acme", 11, "1"));
        CHECK(shared->runs == 4);
    }
}

Test(keys, missing_key_or_scope_runs_nothing)
{
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, CHARGE(NULL));
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, CHARGE(""));
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, SHIP(NULL, 1, "1"));
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, SHIP("acme", 1, ""));
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, TOP_UP(""));
    CHECK(shared->runs == 0);
}

Test(keys, key_may_be_as_long_as_the_limit_and_no_longer)
{
    char key[IDEM_KEY_MAX + 2] = "";
    memset(key, 'k', IDEM_KEY_MAX);
    EXPECT_STATUS(IDEM_OK, CHARGE(key));
    EXPECT_STATUS(IDEM_OK, TOP_UP(key));
    key[IDEM_KEY_MAX] = 'k';
    EXPECT_STATUS(IDEM_ERR_KEY_INVALID, CHARGE(key));
    EXPECT_STATUS(IDEM_ERR_KEY_INVALID, TOP_UP(key));
    CHECK(shared->runs == 2);
}

Test(keys, key_is_only_text)
{
    const char *keys[] = {
        "a\r\nFLUSHALL\r\n", "'; DROP TABLE idem; --", "%s%n", "{a}", "\xff", "A", "a"
    };
    for (int i = 0; i < 14; i++)
        EXPECT_STATUS(IDEM_OK, CHARGE(keys[i % 7]));
    CHECK(shared->runs == 7);
}

Test(keys, key_function_protects_its_command)
{
    EXPECT_STATUS(IDEM_OK, TOP_UP("k", 5));
    EXPECT_STATUS(IDEM_OK, TOP_UP("k", 5));
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, TOP_UP("k", 6));
    CHECK(shared->runs == 1);
}

Test(keys, null_from_a_key_function_runs_unprotected_and_stores_nothing)
{
    for (int i = 0; i < 2; i++) {
        EXPECT_STATUS(IDEM_OK, TOP_UP(NULL, 5));
        CHECK(result.amount == 5 && !reply.recorded && !reply.replayed);
        EXPECT_STATUS(IDEM_OK, ping_dispatch(bus, &(ping){ NULL }, &reply));
    }
    CHECK(shared->runs == 4 && NOTICES(STARTED) == 0);
}

Test(keys, command_without_a_key_runs_every_time)
{
    for (uint64_t run = 1; run <= 2; run++) {
        EXPECT_STATUS(IDEM_OK, audit_dispatch(bus, &(audit){ "note" }, &result, &reply));
        CHECK(result.run == run && result.attempt == 1);
    }
    EXPECT_STATUS(IDEM_ERR_REJECTED,
                  audit_dispatch(bus, &(audit){ .then = reject }, &result, &reply));
    CHECK(result.run == 0 && !reply.recorded && NOTICES(STARTED) == 0);
}

static char derived[6][33];

static idem_status derive_and_abandon(idem_call *call, receipt *draft)
{
    memcpy(derived[2 * draft->run - 2], idem_derive_key(call, "debit"), 33);
    memcpy(derived[2 * draft->run - 1], idem_derive_key(call, "credit"), 33);
    return abandon(call, draft);
}

Test(keys, derived_key_follows_the_key_and_the_step_but_not_the_attempt)
{
    REFUND("k", .then = derive_and_abandon);
    REFUND("k", .then = derive_and_abandon);
    REFUND("other", .then = derive_and_abandon);
    CHECK(strspn(derived[0], "0123456789abcdef") == 32 && !strcmp(derived[0], derived[2]));
    CHECK(strcmp(derived[0], derived[1]) != 0 && strcmp(derived[0], derived[4]) != 0);
}

Test(keys, runs_without_a_key_derive_different_keys)
{
    for (int i = 0; i < 2; i++)
        audit_dispatch(bus, &(audit){ .then = derive_and_abandon }, &result, &reply);
    CHECK(strlen(derived[0]) == 32 && strcmp(derived[0], derived[2]) != 0);
}
