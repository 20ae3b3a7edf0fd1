/* A UUID is one key in either letter case, and what 0.1 stored under its capitals still counts. */
#include "fixture.h"

#include "bus/engine.h"
#include "bus/round_trip.h"
#include "codec/identity.h"

#define UPPER "F81D4FAE-7DEC-11D0-A765-00A0C91E6BF6"
#define MIXED "f81d4fae-7DEC-11d0-a765-00a0c91e6bf6"
#define LOWER "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"

static idem_arena memory;

static void free_memory(void)
{
    idem_arena_free(&memory);
    tear_down();
}

TestSuite(uuids, .init = set_up, .fini = free_memory);

static idem_identity identity_of(const char *name, const void *cmd, const char *name_space)
{
    idem_identity identity;
    EXPECT_STATUS(IDEM_OK, idem_identify(idem_map_find(&commands_map, name), cmd, name_space, NULL,
                                         NULL, &memory, &identity, &error));
    return identity;
}

/* These four were derived by release 0.1. */
Test(uuids, both_identities_are_those_of_the_first_release)
{
    idem_identity identity = identity_of("charge", &(charge){ UPPER, 5 }, "");
    CHECK(!memcmp(&identity.former_id,
                  "\xd7\x08\x24\x37\x6b\xce\x37\xe6\x5e\x9f\x25\xca\xd8\xec\x25\x3b", 16));
    CHECK(!memcmp(&identity.former_fingerprint,
                  "\xd4\x48\xdb\x8f\x8a\xa7\x18\x08\x8b\xda\x3f\x1d\x48\xd6\x0d\x76", 16));
    CHECK(!memcmp(&identity.id, "\xc5\xbc\xa9\x1f\x32\x87\xff\x2b\x06\x6f\xeb\xc3\x03\x25\xda\xa5",
                  16));
    CHECK(!memcmp(&identity.fingerprint,
                  "\x3d\xb4\xce\x96\xc7\x3c\x63\x78\xef\x24\x4d\x55\x9b\x91\xe4\x84", 16));
    CHECK(identity.has_former && !identity_of("charge", &(charge){ LOWER, 5 }, "").has_former);
}

Test(uuids, every_spelling_gets_the_first_result)
{
    const char *const keys[] = { UPPER, LOWER, MIXED, UPPER };
    for (int i = 0; i < 4; i++) {
        EXPECT_STATUS(IDEM_OK, CHARGE(keys[i], 5));
        CHECK(reply.replayed == (i > 0) && result.run == 1);
        EXPECT_STATUS(IDEM_ERR_KEY_REUSED, CHARGE(keys[i], 6));
    }
    for (int i = 0; i < 4; i++)
        EXPECT_STATUS(IDEM_OK, top_up_dispatch(bus, &(top_up){ keys[i] }, &result, &reply));
    CHECK(shared->runs == 2);
}

Test(uuids, batches_loops_and_transactions_agree)
{
    for (way how = 0; how < WAYS_TOGETHER; how++) {
        reopen_bus(NULL, (idem_bus_options){ .wait_ms = 60000 });
        crowd_gather(3, NULL);
        for (int i = 0; i < 3; i++)
            crowd.cmds[i] =
                (charge){ text_of("%d%s", how, (const char *[]){ UPPER, LOWER, MIXED }[i] + 1) };
        crowd_dispatch(how);
        CHECK(crowd_count(IDEM_OK) == 3 && shared->runs == (int)how + 1);
    }
    if (post_entry_dispatch(bus, &(post_entry){ UPPER }, &reply) != IDEM_ERR_ARGUMENT)
        CHECK(post_entry_dispatch(bus, &(post_entry){ LOWER }, &reply) == IDEM_OK &&
              reply.replayed);
}

Test(uuids, other_keys_and_other_fields_keep_their_case)
{
    const char *const keys[] = { "ABC",
                                 "abc",
                                 "{" UPPER "}",
                                 "{" LOWER "}",
                                 "F81D4FAE_7DEC_11D0_A765_00A0C91E6BF6",
                                 "f81d4fae_7dec_11d0_a765_00a0c91e6bf6" };
    for (int i = 0; i < 6; i++)
        CHECK(CHARGE(keys[i]) == IDEM_OK && !reply.replayed);
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 1, UPPER));
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, CHARGE("k", 1, LOWER));
}

/* Act as a process of release 0.1 does with the command. */
static idem_op as_first_release(const char *name, const void *cmd, idem_op_kind kind)
{
    idem_identity identity = identity_of(name, cmd, bus->engine->options.name_space);
    idem_op op = { .kind = kind,
                   .attempt = 1,
                   .owner = 7,
                   .id = identity.former_id,
                   .fingerprint = identity.former_fingerprint,
                   .lease_ms = 60000,
                   .ttl_ms = 60000,
                   .name = name,
                   .outcome = BYTES("\x81\xa3run\x2a"),
                   .memory = &memory,
                   .error = &error };
    idem_pool_execute(&bus->engine->pool, (idem_op *[]){ &op }, 1);
    return op;
}

#define AS_FIRST_RELEASE(type, kind) as_first_release(#type, &(type){ UPPER }, IDEM_OP_##kind)

Test(uuids, record_of_the_first_release_counts_in_each_state)
{
    CHECK(AS_FIRST_RELEASE(charge, CLAIM).verdict == IDEM_VERDICT_GRANTED);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, CHARGE(UPPER));
    AS_FIRST_RELEASE(charge, ABANDON);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE(UPPER));
    AS_FIRST_RELEASE(charge, COMPLETE);
    CHECK(CHARGE(UPPER) == IDEM_OK && result.run == 42);
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, CHARGE(UPPER, 1));
    CHECK(shared->runs == 0);
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, charge_forget(bus, &(charge){ UPPER }, &reply));
    EXPECT_STATUS(IDEM_OK, idem_record_forget(bus, &reply.id, true, &error));
    CHECK(CHARGE(UPPER) == IDEM_OK && !reply.replayed);
    EXPECT_STATUS(IDEM_OK, idem_record_forget(bus, &reply.id, true, &error));
    CHECK(CHARGE(LOWER) == IDEM_OK && !reply.replayed);
}

Test(uuids, abandoned_record_of_the_first_release_is_rerun_or_resolved_in_place)
{
    AS_FIRST_RELEASE(refund, ABANDON);
    CHECK(REFUND(UPPER) == IDEM_OK && result.attempt == 2);
    CHECK(AS_FIRST_RELEASE(refund, CLAIM).verdict == IDEM_VERDICT_DONE);

    AS_FIRST_RELEASE(charge, ABANDON);
    EXPECT_STATUS(IDEM_OK, charge_resolve(bus, &(charge){ UPPER }, &(receipt){ 9 }, &reply));
    CHECK(CHARGE(UPPER) == IDEM_OK && result.run == 9);
}

Test(uuids, first_release_cannot_claim_a_key_that_this_one_has_run)
{
    EXPECT_STATUS(IDEM_OK, CHARGE(UPPER));
    idem_op claim = AS_FIRST_RELEASE(charge, CLAIM);
    CHECK(claim.verdict == IDEM_VERDICT_PENDING);
    CHECK(!memcmp(&claim.record.fingerprint, &claim.fingerprint, sizeof claim.fingerprint));
    CHECK(claim.record.lease_until_ms - claim.now_ms > 86000 * 1000);
}
