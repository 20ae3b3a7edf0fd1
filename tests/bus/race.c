/* Every driver at once on one bus, over the same keys, for ThreadSanitizer to watch. */
#include "handlers.h"

#include <pthread.h>
#include <stdio.h>

enum { KEYS = 320, THREADS = 9, GROUP = 16 };

static idem_bus *bus;
static char keys[KEYS][12];
static charge cmds[KEYS];
static atomic_int tries[KEYS], effects[KEYS], notices;

static void *finish(void *call)
{
    idem_finish(call, IDEM_OK);
    return NULL;
}

static idem_status take_effect(idem_call *call, receipt *draft)
{
    int64_t key = draft->amount;
    if (tries[key]++ == 0 && key % 5 == 0)
        return fail(call, draft);
    effects[key]++;
    if (key % 64 == 1)
        test_sleep_ms(30);
    if (key % 7 != 0)
        return IDEM_OK;
    pthread_t finisher;
    REQUIRE(pthread_create(&finisher, NULL, finish, call) == 0);
    pthread_detach(finisher);
    return idem_defer(call);
}

static void *work(void *number)
{
    intptr_t way = (intptr_t)number % 3;
    idem_loop *loop = NULL;
    REQUIRE(way != 2 || idem_loop_open(&loop, bus, NULL, NULL) == IDEM_OK);
    receipt results[GROUP];
    idem_reply replies[GROUP] = { 0 };

    for (const charge *group = cmds; group < cmds + KEYS; group += GROUP) {
        if (group == cmds + KEYS / 2)
            REQUIRE(idem_bus_metrics(bus, NULL, 0) > 0);
        int unanswered = way == 2 ? GROUP : 0;
        if (way == 1)
            charge_dispatch_many(bus, group, GROUP, results, replies);
        for (int i = 0; way == 0 && i < GROUP; i++)
            charge_dispatch(bus, &group[i], &results[i], &replies[i]);
        for (int i = 0; way == 2 && i < GROUP; i++)
            charge_submit(loop, &group[i], &results[i], &replies[i], count_down, &unanswered);
        run_loop_until_zero(loop, &unanswered);

        /* Leases are short so that the keeper is busy; on a loaded machine some lapse. */
        for (int i = 0; i < GROUP; i++)
            REQUIRE(replies[i].status == IDEM_OK ? results[i].amount == group[i].amount
                                                 : replies[i].status == IDEM_ERR_FAILED ||
                                                       replies[i].status == IDEM_ERR_ABANDONED);
    }
    for (int i = 0; i < GROUP; i++)
        idem_reply_free(&replies[i]);
    idem_loop_close(loop);
    return NULL;
}

static void observe(void *context, const idem_notice *notice)
{
    (void)context;
    notices += notice->name[0] == 'c';
}

static void race(uint64_t early_reply)
{
    for (int i = 0; i < KEYS; i++) {
        snprintf(keys[i], sizeof keys[i], "%d-%d", (int)early_reply, i);
        cmds[i] = (charge){ keys[i], i, keys[i], take_effect };
        tries[i] = effects[i] = 0;
    }
    bus = test_bus_open(NULL, (idem_bus_options){ .lease_ms = 80,
                                                  .wait_ms = 60000,
                                                  .timeout_ms = 60000,
                                                  .max_connections = 2,
                                                  .early_reply = early_reply,
                                                  .observer = observe });
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    idem_bus_close(bus);
    for (int i = 0; i < KEYS; i++)
        REQUIRE(effects[i] == 1 || (effects[i] == 0 && i % 5 == 0));
    REQUIRE(notices >= KEYS * THREADS);
}

int main(void)
{
    race(0);
    race(1);
}
