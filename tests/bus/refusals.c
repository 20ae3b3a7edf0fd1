/* Calls that cannot be made safe where they are made, or with what the system has left. */
#include "fixture.h"

#include <sys/resource.h>

BUS_SUITE(refusals);

static bool store_is(const char *scheme)
{
    return !strncmp(test_store_url(), scheme, strlen(scheme));
}

Test(refusals, transactional_command_never_runs_without_a_key)
{
    idem_command command = *idem_map_find(&commands_map, "ping");
    command.transactional = true;
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING,
                  idem_dispatch(bus, &command, &(ping){ NULL }, NULL, &reply));
    CHECK(shared->runs == 0);
}

Test(refusals, ttl_that_would_overflow_runs_nothing)
{
    idem_command command = *idem_map_find(&commands_map, "ping");
    command.ttl_s = UINT64_MAX;
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_dispatch(bus, &command, &(ping){ "k" }, NULL, &reply));
    SAYS("100 years");
    CHECK(shared->runs == 0);
}

static idem_status refund_and_roll_back(idem_call *call, receipt *draft)
{
    idem_reply *inner = idem_call_reply(call);
    EXPECT_STATUS(IDEM_OK, refund_dispatch(bus, &(refund){ "inner" }, &result, inner));
    EXPECT_STATUS(store_is("sqlite") ? IDEM_ERR_ARGUMENT : IDEM_OK,
                  charge_forget(bus, &(charge){ "other" }, inner));
    return fail(call, draft);
}

Test(refusals, only_a_single_writer_takes_inner_calls_into_its_transaction)
{
    bool sql = store_is("sqlite") || store_is("postgres");
    EXPECT_STATUS(sql ? IDEM_ERR_FAILED : IDEM_ERR_ARGUMENT,
                  post_entry_dispatch(bus, &(post_entry){ "outer", refund_and_roll_back }, &reply));
    EXPECT_STATUS(IDEM_OK, REFUND("inner"));
    CHECK(reply.replayed == store_is("postgres"));
}

Test(refusals, loop_needs_a_bus_sound_options_and_descriptors)
{
    idem_loop *loop;
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_loop_open(&loop, NULL, NULL, NULL));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                  idem_loop_open(&loop, bus, &(idem_loop_options){ .size = 3 }, NULL));

    struct rlimit usual;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, usual.rlim_max }) == 0);
    idem_status status = idem_loop_open(&loop, bus, NULL, &reply.error);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
    EXPECT_STATUS(IDEM_ERR_MEMORY, status);
    SAYS("descriptors");
    CHECK(loop == NULL);
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
}
