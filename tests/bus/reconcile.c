/* Forgetting and resolving records, and dispatching by name. */
#include "fixture.h"

BUS_SUITE(reconcile);

static const charge cmd = { "k", 5 };
static const receipt found = { .amount = 5, .id = "from-provider" };

Test(reconcile, resolved_result_replays)
{
    CHARGE("k", 5, .then = abandon);
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, charge_resolve(bus, &(charge){ "k", 6 }, &found, &reply));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_resolve(bus, &cmd, NULL, &reply));
    EXPECT_STATUS(IDEM_OK, charge_resolve(bus, &cmd, &found, &reply));
    CHECK(reply.recorded);
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 5));
    CHECK(reply.replayed && !strcmp(result.id, "from-provider") && shared->runs == 1);
}

Test(reconcile, only_an_abandoned_attempt_can_be_resolved)
{
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, charge_resolve(bus, &cmd, &found, &reply));
    SAYS("no record");
    CHARGE("k", 5);
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, charge_resolve(bus, &cmd, &found, &reply));
    CHARGE("k", 5);
    CHECK(!strcmp(result.id, "run-1"));
}

Test(reconcile, forgotten_key_runs_again)
{
    EXPECT_STATUS(IDEM_OK, charge_forget(bus, &cmd, &reply));
    CHARGE("k", 5, .then = abandon);
    EXPECT_STATUS(IDEM_OK, charge_forget(bus, &cmd, &reply));
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 5));
    CHECK(result.run == 2 && result.attempt == 1);
}

Test(reconcile, finished_record_is_forgotten_only_by_force)
{
    CHARGE("k", 5);
    const idem_digest id = reply.id;
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, charge_forget(bus, &cmd, &reply));
    SAYS("needs force");
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, idem_record_forget(bus, &id, false, NULL));
    CHECK(CHARGE("k", 5) == IDEM_OK && reply.replayed);
    EXPECT_STATUS(IDEM_OK, idem_record_forget(bus, &id, true, NULL));
    CHECK(CHARGE("k", 5) == IDEM_OK && shared->runs == 2);
}

Test(reconcile, id_takes_only_a_result_of_the_records_own_command)
{
    CHARGE("k", 5, .then = abandon);
    const idem_digest id = reply.id;
    EXPECT_STATUS(
        IDEM_ERR_ARGUMENT,
        idem_record_resolve(bus, &id, idem_map_find(&commands_map, "refund"), &found, &error));
    CONTAINS(error.message, "of 'charge', not of 'refund'");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_record_resolve_event(bus, &id, "mail", &error));
    EXPECT_STATUS(IDEM_OK, idem_record_resolve(bus, &id, idem_map_find(&commands_map, "charge"),
                                               &found, &error));
    CHECK(CHARGE("k", 5) == IDEM_OK && !strcmp(result.id, "from-provider"));
}

#define PACKED(map, text) idem_record_resolve_packed(bus, &reply.id, map, BYTES(text), &error)

Test(reconcile, packed_result_must_decode)
{
    CHARGE("k", 5, .then = abandon);
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, PACKED(&commands_map, "\x81\xa3rum\x07"));
    CONTAINS(error.message, "could not replay");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, PACKED(&commands_map, "\x81\xa3run\xff"));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, PACKED(&(idem_map){ 0 }, "\x81\xa3run\x07"));
    EXPECT_STATUS(IDEM_OK, PACKED(&commands_map, "\x81\xa3run\x07"));
    CHECK(CHARGE("k", 5) == IDEM_OK && result.run == 7);
}

Test(reconcile, live_claim_is_left_alone)
{
    background first;
    start_and_hold(&first, (charge){ "k", 5, .then = hold });
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, charge_forget(bus, &cmd, &reply));
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, charge_resolve(bus, &cmd, &found, &reply));
    EXPECT_STATUS(IDEM_OK, finish(&first));
    CHECK(first.reply.recorded);
}

Test(reconcile, command_without_a_key_has_no_record)
{
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, ping_forget(bus, &(ping){ NULL }, &reply));
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, charge_forget(bus, &(charge){ NULL }, &reply));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_forget(NULL, &cmd, &reply));
}

BUS_SUITE(named);

static idem_bytes packed;

#define NAMED(name, text) \
    idem_dispatch_named(bus, &commands_map, name, \
                        (idem_bytes){ (const unsigned char *)(text), sizeof(text) - 1 }, &packed, \
                        &reply)

Test(named, msgpack_and_struct_are_one_command)
{
    EXPECT_STATUS(IDEM_OK, NAMED("charge", "\x82\xa3key\xa1k\xa6"
                                           "amount\x05"));
    CHECK(memmem(packed.data, packed.size, "\xa2id\xa5run-1", 9) != NULL);
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 5));
    CHECK(reply.replayed);
    EXPECT_STATUS(IDEM_OK, NAMED("ping", "\x81\xa6header\xa1k"));
    CHECK(packed.size == 1 && packed.data[0] == 0x80);
}

Test(named, bad_name_or_payload_runs_nothing)
{
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, NAMED("chrage", "\x80"));
    SAYS("chrage");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, NAMED("audit", "\x80"));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, NAMED("charge", "\x82\xa3key\xa1k\xa5"
                                                     "amuot\x05"));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, NAMED("charge", "\x81\xa3key"));
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, NAMED("charge", "\x80"));
    CHECK(shared->runs == 0 && packed.size == 0);
}

Test(named, every_command_in_the_map_can_be_found)
{
    CHECK(commands_map.command_count == 7);
    for (size_t i = 0; i < commands_map.command_count; i++)
        CHECK(idem_map_find(&commands_map, commands_map.commands[i]->name) ==
              commands_map.commands[i]);
}
