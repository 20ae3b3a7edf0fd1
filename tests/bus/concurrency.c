/* Duplicates that arrive while the handler runs. */
#include "fixture.h"

#include "base/clock.h"

BUS_SUITE(concurrency);

Test(concurrency, refused_duplicates_leave_the_claim_alone)
{
    background first;
    start_and_hold(&first, (charge){ "k", 1, .then = hold });
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, CHARGE("k", 1));
    CHECK(reply.retry_after_ms > 0 && reply.retry_after_ms <= 30000);
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, CHARGE("k", 2));
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, CHARGE("k", 1));
    EXPECT_STATUS(IDEM_OK, finish(&first));
    CHECK(first.reply.recorded && shared->runs == 1 && NOTICES(IN_PROGRESS) == 2);
}

static int race_32(void)
{
    background callers[32];
    for (int i = 0; i < 32; i++)
        start(&callers[i], bus, (charge){ "k", 7, .then = hold });
    AWAIT(shared->held > 0);
    int whole_results = 0;
    for (int i = 0; i < 32; i++) {
        idem_status status = finish(&callers[i]);
        bool whole =
            status == IDEM_OK && callers[i].result.run == 1 && callers[i].result.amount == 7;
        CHECK(whole || status == IDEM_ERR_IN_PROGRESS);
        whole_results += whole;
    }
    CHECK(shared->runs == 1);
    return whole_results;
}

Test(concurrency, racing_duplicates_run_once)
{
    CHECK(race_32() >= 1);
}

Test(concurrency, racing_duplicates_that_wait_all_get_the_result)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 60000 });
    CHECK(race_32() == 32);
}

Test(concurrency, wait_ends_in_progress_after_its_whole_time)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 50 });
    background first;
    start_and_hold(&first, (charge){ "k", .then = hold });
    int64_t start_ms = idem_now_ms();
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, CHARGE("k"));
    CHECK(idem_now_ms() - start_ms >= 50 && NOTICES(IN_PROGRESS) == 1);
    finish(&first);
}

Test(concurrency, waiter_runs_the_handler_if_the_first_caller_fails)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 60000 });
    background first, second;
    start_and_hold(&first, (charge){ "k", .then = hold_then_fail });
    start(&second, bus, (charge){ "k" });
    test_sleep_ms(20);
    EXPECT_STATUS(IDEM_ERR_FAILED, finish(&first));
    EXPECT_STATUS(IDEM_OK, finish(&second));
    CHECK(second.result.run == 2);
}

Test(concurrency, slow_handler_keeps_its_key_past_the_lease)
{
    reopen_bus(NULL, (idem_bus_options){ .lease_ms = 1000 });
    background first;
    start_and_hold(&first, (charge){ "k", .then = hold });
    test_sleep_ms(1300);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, CHARGE("k"));
    EXPECT_STATUS(IDEM_OK, finish(&first));
    CHECK(NOTICES(LEASE_LOST) == 0);
}

Test(concurrency, lease_lapses_after_the_longest_run_and_its_owner_can_still_complete)
{
    reopen_bus(NULL, (idem_bus_options){ .lease_ms = 40, .max_run_ms = 40 });
    background first;
    start_and_hold(&first, (charge){ "k", .then = hold });
    AWAIT(NOTICES(LEASE_LOST) == 1);
    AWAIT(CHARGE("k") == IDEM_ERR_ABANDONED);
    EXPECT_STATUS(IDEM_OK, finish(&first));
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
    CHECK(first.reply.recorded && reply.replayed && shared->runs == 1);
}

Test(concurrency, early_reply_is_recorded_in_the_end)
{
    reopen_bus(NULL, (idem_bus_options){ .early_reply = 1, .wait_ms = 60000 });
    for (int i = 0; i < 100; i++) {
        char key[] = { (char)(1 + i / 2), '\0' };
        EXPECT_STATUS(IDEM_OK, CHARGE(key, i / 2));
        CHECK(reply.replayed == (i % 2 == 1) && result.amount == i / 2);
    }
    EXPECT_STATUS(IDEM_OK, CHARGE("last"));
    AWAIT(NOTICES(RECORDED) == 51);
}
