/* Several processes on one store, and forks of a process with an open bus. */
#include "fixture.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

BUS_SUITE(processes);

enum { WORKERS = 8, KEYS = 100 };

static atomic_int *effects;

static idem_status take_effect(idem_call *call, receipt *draft)
{
    (void)call;
    effects[draft->amount]++;
    return IDEM_OK;
}

static void race_over_keys(_Atomic uint64_t *first_runs)
{
    for (int i = 0; i < KEYS; i++) {
        char key[12];
        snprintf(key, sizeof key, "%d", i);
        REQUIRE(CHARGE(key, i, .then = take_effect) == IDEM_OK);
        uint64_t seen = atomic_exchange(&first_runs[i], result.run);
        REQUIRE(seen == 0 || seen == result.run);
    }
}

Test(processes, eight_race_over_the_same_keys_with_one_effect_each)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 60000, .timeout_ms = 60000 });
    effects = test_shared_memory(KEYS * sizeof *effects);
    _Atomic uint64_t *first_runs = test_shared_memory(KEYS * sizeof *first_runs);
    EXPECT_STATUS(IDEM_OK, CHARGE("so that the children inherit a connection and tokens"));

    pid_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        if ((workers[i] = test_fork()) == 0) {
            race_over_keys(first_runs);
            idem_bus_close(bus);
            _exit(0);
        }
    }
    race_over_keys(first_runs);
    for (int i = 0; i < WORKERS; i++)
        CHECK(test_wait(workers[i]) == 0);
    for (int i = 0; i < KEYS; i++)
        CHECK(effects[i] == 1);
}

Test(processes, killed_owner_is_in_progress_until_its_lease_lapses)
{
    reopen_bus(NULL, (idem_bus_options){ .lease_ms = 1000 });
    for (int i = 0; i < 2; i++) {
        pid_t owner = test_fork();
        if (owner == 0)
            _exit(i == 0 ? CHARGE("k", .then = die) : REFUND("k", .then = die));
        CHECK(test_wait(owner) == 128 + SIGKILL);
        EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, i == 0 ? CHARGE("k") : REFUND("k"));
    }
    test_sleep_ms(1100);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k"));
    EXPECT_STATUS(IDEM_OK, REFUND("k"));
    CHECK(result.attempt == 2 && shared->runs == 3);
}

Test(processes, child_has_a_keeper_of_its_own)
{
    reopen_bus(NULL, (idem_bus_options){ .lease_ms = 1000 });
    CHARGE("so that the parent has a keeper");
    pid_t child = test_fork();
    if (child == 0)
        _exit(CHARGE("k", .then = hold));
    AWAIT(shared->held == 1);
    test_sleep_ms(1300);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, CHARGE("k"));
    shared->let_go = true;
    CHECK(test_wait(child) == IDEM_OK);
}

static bool in_child;

static idem_status fork_and_fail_in_child(idem_call *call, receipt *draft)
{
    pid_t child = test_fork();
    in_child = child == 0;
    if (in_child)
        return fail(call, draft);
    CHECK(test_wait(child) == 0);
    draft->amount = 42;
    return IDEM_OK;
}

Test(processes, child_never_finishes_its_parents_claims)
{
    enum { ITEMS = 70 };
    charge cmds[ITEMS];
    char keys[ITEMS][12];
    receipt results[ITEMS];
    idem_reply replies[ITEMS] = { 0 };
    for (int i = 0; i < ITEMS; i++) {
        snprintf(keys[i], sizeof keys[i], "%d", i);
        cmds[i] = (charge){ keys[i], .then = i == 1 ? fork_and_fail_in_child : NULL };
    }
    idem_status status = charge_dispatch_many(bus, cmds, ITEMS, results, replies);
    if (in_child) {
        bool left_alone = shared->runs == 2 && NOTICES(RELEASED) == 0;
        idem_bus_close(bus);
        _exit(!left_alone);
    }
    EXPECT_STATUS(IDEM_OK, status);
    CHECK(shared->runs == ITEMS && results[1].amount == 42 && NOTICES(RECORDED) == ITEMS);
    for (int i = 0; i < ITEMS; i++)
        idem_reply_free(&replies[i]);
}

Test(processes, closing_waits_for_early_replies)
{
    reopen_bus(NULL, (idem_bus_options){ .early_reply = 1 });
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
    reopen_bus(NULL, (idem_bus_options){ 0 });
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
    CHECK(reply.replayed);
}

Test(processes, namespaces_keep_services_apart)
{
    CHARGE("k");
    reopen_bus(NULL, (idem_bus_options){ .name_space = "another service" });
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
    CHECK(!reply.replayed);
}

Test(processes, record_expires_with_the_ttl_of_its_bus_or_its_command)
{
    reopen_bus(NULL, (idem_bus_options){ .ttl_s = 1 });
    CHARGE("k"), REFUND("k");
    test_sleep_ms(1100);
    CHECK(CHARGE("k") == IDEM_OK && !reply.replayed);
    CHECK(REFUND("k") == IDEM_OK && reply.replayed);
}

static idem_status die_at_30(idem_call *call, receipt *draft)
{
    test_sleep_ms(1);
    return draft->amount == 30 ? die(call, draft) : IDEM_OK;
}

Test(processes, kill_leaves_at_most_three_keys_in_doubt_beside_the_running_one)
{
    for (way how = 0; how < WAYS_TOGETHER; how++) {
        reopen_bus(NULL, (idem_bus_options){ .name_space = text_of("%d-%d", getpid(), how) });
        crowd_gather(200, die_at_30);
        pid_t child = test_fork();
        if (child == 0)
            crowd_dispatch(how);
        CHECK(test_wait(child) == 128 + SIGKILL);
        crowd_gather(200, NULL);
        crowd_dispatch(how);
        EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, crowd.replies[30].status);
        CHECK(crowd_count(IDEM_OK) >= 200 - 4);
    }
}

static void *charge_a_few(void *failures)
{
    idem_reply own = IDEM_REPLY_INIT;
    for (int i = 0; i < 20; i++) {
        char key[32];
        snprintf(key, sizeof key, "%d-%d", gettid(), i);
        *(atomic_int *)failures +=
            charge_dispatch(bus, &(charge){ key }, &(receipt){ 0 }, &own) != 0;
    }
    idem_reply_free(&own);
    return NULL;
}

static idem_status outlast_a_lease(idem_call *call, receipt *draft)
{
    (void)draft;
    test_sleep_ms(1300);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS,
                  refund_forget(bus, &(refund){ "k" }, idem_call_reply(call)));
    return IDEM_OK;
}

Test(processes, lack_of_descriptors_stops_neither_renewals_nor_callers)
{
    reopen_bus(NULL, (idem_bus_options){ .lease_ms = 1000 });
    atomic_int failures = 0;
    charge_a_few(&failures);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    /* Not 0, since poll() watches no more descriptors than the limit. */
    for (int fd = 0; fd < 16;)
        fd = dup(0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, before.rlim_max }) == 0);

    EXPECT_STATUS(IDEM_OK, REFUND("k", .then = outlast_a_lease));
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, charge_a_few, &failures);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    setrlimit(RLIMIT_NOFILE, &before);
    CHECK(failures == 0);
}
