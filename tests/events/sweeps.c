/* The promise under many faults: each allocation failing in turn, and seeded mixtures of the rest.
 */
#include "fixture.h"

#include "support/allocations.h"

#include <idem/testing.h>

#include <stdlib.h>

EVENTS_SUITE(sweeps);

static void start_afresh(void)
{
    idem_consumer_close(consumer);
    consumer = NULL;
    idem_transport_close(transport);
    CHECK(idem_memory_transport_open(&transport, 4, NULL) == IDEM_OK);
    reopen_bus(NULL, (idem_bus_options){ 0 });
    memset(seen, 0, sizeof *seen);
}

Test(sweeps, lack_of_memory_loses_nothing_and_repeats_nothing)
{
    static char note[3000];
    memset(note, 'n', sizeof note - 1);
    const idem_consumer_options options = { .dead_letter_topic = "dead", .backoff_ms = 1 };
    bool met_fault = true;
    for (long nth = 1; met_fault; nth++) {
        start_afresh();
        SEND(idem_text("junk"), NULL);
        allocations.fail_at = allocations.count + nth;
        for (uint64_t number = 1; number <= 3; number++)
            while (order_placed_publish(transport, "orders", &(order_placed){ number, note }, NULL,
                                        &error) != IDEM_OK)
                CONTAINS(error.message, "memory");
        while (idem_consumer_open(&consumer, bus, transport, &orders_events, "shop", "orders",
                                  &options, &error) != IDEM_OK)
            CONTAINS(error.message, "memory");
        POLL_UNTIL(consumer, idem_testing_lag(transport, "orders", "shop") == 0);
        met_fault = allocations.count >= allocations.fail_at;
        allocations.fail_at = 0;
        CHECK(once_each(CHARGE, 1, 3) && once_each(SHIP, 1, 3) && dead_letter(0) &&
              !dead_letter(1));
    }
}

static unsigned seed;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

static idem_status be_unreliable(idem_call *call, actor who, uint64_t number)
{
    /* Every partition holds its numbers in order, so both handlers are done with the one before. */
    REQUIRE(number == 1 || (seen->effects[CHARGE][number - 1] && seen->effects[SHIP][number - 1]));
    (void)who;
    if (below(50) == 0)
        idem_testing_fail_store(bus, true);
    const unsigned luck = below(20);
    return luck == 0 ? idem_fail(call, 1, "no") : luck == 1 ? idem_abandon(call, 1, "?") : IDEM_OK;
}

Test(sweeps, failures_outages_rebalances_and_redeliveries_keep_order_and_one_effect_each)
{
    enum { EVENTS = 40 };
    script = be_unreliable;
    for (unsigned run = 1; run <= 20; run++) {
        seed = run;
        start_afresh();
        for (char key[] = "a"; *key <= 'c'; ++*key)
            place_many(transport, 1, EVENTS, key);

        idem_consumer *members[2] = { 0 };
        for (const int64_t until_ms = test_now_ms() + 60000;
             idem_testing_lag(transport, "orders", "shop") > 0;) {
            idem_consumer **member = &members[below(2)];
            const unsigned luck = below(100);
            if (!*member || luck < 3) {
                idem_consumer_close(*member);
                *member = open_consumer("shop", (idem_consumer_options){
                                                    .max_batch = 1 + below(40),
                                                    .max_attempts = 1000,
                                                });
            }
            if (luck == 3)
                idem_testing_redeliver(transport);
            if (luck > 50)
                idem_testing_fail_store(bus, false);
            idem_consumer_poll(*member, 1, NULL);
            REQUIRE(test_now_ms() < until_ms);
        }
        idem_testing_fail_store(bus, false);
        idem_consumer_close(members[0]);
        idem_consumer_close(members[1]);
        cr_assert(once_each(CHARGE, 1, EVENTS) && once_each(SHIP, 1, EVENTS), "seed %u", run);
    }
}
