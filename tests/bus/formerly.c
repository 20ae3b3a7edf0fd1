/* IDEM_FORMERLY, where the former key is coarser than the present one. */
#include "fixture.h"
#include "former_keys.idem.h"
#include "spy.h"

#include "base/arena.h"
#include "bus/engine.h"
#include "bus/round_trip.h"
#include "bus/state.h"

#include <idem/testing.h>

#include <stdlib.h>

BUS_SUITE(formerly);

#define UUID "F81D4FAE-7DEC-11D0-A765-00A0C91E6BF6"

static slip got;

idem_status send_wire(idem_call *call, const wire *cmd, slip *given)
{
    given->run = ++shared->runs;
    return cmd->is_lost && idem_attempt(call) == 1 ? idem_abandon(call, 1, "no answer") : IDEM_OK;
}

idem_status fill_basket(idem_call *call, const basket *cmd, slip *given)
{
    (void)cmd;
    return send_wire(call, &(wire){ 0 }, given);
}

idem_status issue_voucher(idem_call *call, const voucher *cmd, slip *given)
{
    (void)cmd;
    return send_wire(call, &(wire){ 0 }, given);
}

static idem_command as_it_was(const idem_command *command)
{
    idem_command earlier = *command;
    earlier.name = command->former_keys->name;
    earlier.keys = command->former_keys->keys;
    earlier.scope_count = earlier.former_key_count = 0;
    return earlier;
}

static idem_status as_earlier_build(const idem_command *command, const void *payload)
{
    const idem_command earlier = as_it_was(command);
    return idem_dispatch(bus, &earlier, payload, &got, &reply);
}

#define WIRE(...) wire_dispatch(bus, &(wire){ __VA_ARGS__ }, &got, &reply)
#define EARLIER_WIRE(...) as_earlier_build(&idem_command_wire, &(wire){ __VA_ARGS__ })

Test(formerly, earlier_record_replays_to_its_tenant_and_to_no_other)
{
    EXPECT_STATUS(IDEM_OK, EARLIER_WIRE(1, "k"));
    CHECK(WIRE(1, "k") == IDEM_OK && reply.replayed && got.run == 1);
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, WIRE(2, "k"));

    EXPECT_STATUS(IDEM_OK, wire_forget(bus, &(wire){ 2, "k" }, &reply));
    CHECK(WIRE(1, "k") == IDEM_OK && reply.replayed);
    CHECK(shared->runs == 1);
}

Test(formerly, tenants_with_one_new_key_each_run_once_and_shut_the_earlier_build_out)
{
    const wire wires[] = { { 1, UUID }, { 2, UUID }, { 1, UUID }, { 3, UUID } };
    slip slips[4];
    idem_reply replies[4] = { 0 };
    EXPECT_STATUS(IDEM_OK, wire_dispatch_many(bus, wires, 4, slips, replies));
    CHECK(shared->runs == 3 && slips[0].run == slips[2].run && slips[0].run != slips[1].run);
    for (int i = 0; i < 4; i++) {
        CHECK(WIRE(wires[i].tenant, UUID) == IDEM_OK && got.run == slips[i].run);
        CHECK(EARLIER_WIRE(wires[i].tenant, UUID) != IDEM_OK);
        idem_reply_free(&replies[i]);
    }
    CHECK(shared->runs == 3);
}

Test(formerly, usual_tenant_alone_is_given_the_earlier_records)
{
    EXPECT_STATUS(IDEM_OK, as_earlier_build(&idem_command_voucher, &(voucher){ 1, "k" }));
    CHECK(voucher_dispatch(bus, &(voucher){ 1, "k" }, &got, &reply) == IDEM_OK && reply.replayed);
    for (int tenant = 0; tenant < 3; tenant += 2)
        EXPECT_STATUS(IDEM_ERR_KEY_REUSED,
                      voucher_dispatch(bus, &(voucher){ tenant, "k" }, &got, &reply));
}

Test(formerly, new_fields_do_not_count_against_an_earlier_record_and_the_others_do)
{
    basket *const cmd = calloc(1, sizeof *cmd + 3 * sizeof *cmd->amounts);
    *cmd = (basket){ .old_id = "k", .count = 3 };
    cmd->amounts[2] = 7;
    EXPECT_STATUS(IDEM_OK, as_earlier_build(&idem_command_basket, cmd));
    cmd->from = (customer){ "ann", 3 };
    cmd->id = 9;
    CHECK(basket_dispatch(bus, cmd, &got, &reply) == IDEM_OK && reply.replayed);
    cmd->amounts[2] = 8;
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, basket_dispatch(bus, cmd, &got, &reply));

    cmd->old_id = NULL; /* a client that no earlier build could serve */
    CHECK(basket_dispatch(bus, cmd, &got, &reply) == IDEM_OK && !reply.replayed);
    free(cmd);
}

Test(formerly, unfinished_earlier_record_is_retried_recovered_or_resolved_in_place)
{
    const char *const keys[] = { "retried", "resolved", "recovered" };
    for (int i = 0; i < 3; i++)
        EXPECT_STATUS(IDEM_ERR_ABANDONED, EARLIER_WIRE(1, keys[i], true));
    EXPECT_STATUS(IDEM_OK, WIRE(1, "retried", true));
    EXPECT_STATUS(IDEM_OK, wire_resolve(bus, &(wire){ 1, "resolved", true }, &(slip){ 0 }, &reply));
    size_t count;
    EXPECT_STATUS(IDEM_OK, idem_testing_recover(bus, &former_keys_map, &count, &error));
    CHECK(count == 1 && shared->runs == 5);
    for (int i = 0; i < 3; i++)
        CHECK(EARLIER_WIRE(1, keys[i], true) == IDEM_OK && reply.replayed);
}

Test(formerly, fence_of_an_earlier_dispatch_is_made_to_outlast_this_one)
{
    idem_arena memory = { 0 };
    const idem_command earlier = as_it_was(&idem_command_wire);
    idem_identity identity;
    EXPECT_STATUS(IDEM_OK,
                  idem_identify(&earlier, &(wire){ 1, "k" }, bus->engine->options.name_space, NULL,
                                NULL, &memory, &identity, &error));
    idem_op fence = { .kind = IDEM_OP_CLAIM,
                      .owner = IDEM_FENCE_OWNER,
                      .id = identity.id,
                      .fingerprint = identity.fingerprint,
                      .lease_ms = 60000,
                      .ttl_ms = 1,
                      .name = "wire",
                      .memory = &memory,
                      .error = &error };
    idem_pool_execute(&bus->engine->pool, (idem_op *[]){ &fence }, 1);
    EXPECT_STATUS(IDEM_OK, WIRE(2, "k"));

    fence.kind = IDEM_OP_PEEK;
    idem_pool_execute(&bus->engine->pool, (idem_op *[]){ &fence }, 1);
    CHECK(fence.record.lease_until_ms - fence.now_ms > 86000 * 1000);
    idem_arena_free(&memory);
}

Test(formerly, former_key_costs_one_claim_more)
{
    idem_bus_close(bus);
    bus = open_spied_bus((idem_bus_options){ .lease_ms = 600000 });
    EXPECT_STATUS(IDEM_OK, voucher_dispatch(bus, &(voucher){ 1, "k" }, &got, &reply));
    CHECK(spy.ops[IDEM_OP_CLAIM] == 2 && spy.ops[IDEM_OP_RENEW] == 0);
}
