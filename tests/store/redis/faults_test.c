#include "fixture.h"
#include "resolver.h"
#include "store/redis/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static test_redis server;
static test_proxy *proxy;

/* The store's connection is open, through the proxy. */
static void start(void)
{
    server = test_redis_start(TEST_REDIS_DURABLE);
    proxy = test_proxy_start(server.port);
    open_store(text_of("redis://127.0.0.1:%d" RELAXED, proxy->port));
    dispatch_batch(1000, 1, 10);
}

static void stop(void)
{
    close_store();
    test_proxy_stop(proxy);
    test_redis_stop(&server);
}

TestSuite(redis_faults, .init = start, .fini = stop);

Test(redis_faults, a_lost_request_or_answer_is_sent_again)
{
    atomic_int *const faults[] = { &proxy->cut_requests, &proxy->cut_answers };
    static const idem_op_kind kinds[] = { IDEM_OP_CLAIM, IDEM_OP_RENEW, IDEM_OP_COMPLETE };
    for (unsigned fault = 0; fault < 2; fault++) {
        for (size_t i = 0; i < 3; i++) {
            *faults[fault] = 1;
            assert_verdict(op_on(kinds[i], fault, 1), GRANTED);
            cr_assert_eq(*faults[fault], 0);
        }
    }
}

Test(redis_faults, a_claim_whose_answer_never_comes_is_unknown_and_can_be_released)
{
    proxy->mute_answers = 1;
    cr_assert_eq(run_within(op_on(IDEM_OP_CLAIM, 0, 1), 100), IDEM_VERDICT_UNKNOWN);
    CONTAINS(error.message, "timed out waiting for its answer");
    AWAIT(proxy->mute_answers == 0);
    assert_verdict(op_on(IDEM_OP_RELEASE, 0, 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 2), GRANTED);
}

Test(redis_faults, a_late_answer_is_never_taken_for_the_next_one)
{
    test_redis_freeze(&server);
    cr_assert_eq(run_within(op_on(IDEM_OP_CLAIM, 1000, 2), 50), IDEM_VERDICT_UNKNOWN);
    cr_assert_eq(run_within(op_on(IDEM_OP_CLAIM, 1, 2), 50), IDEM_VERDICT_NOT_APPLIED);
    test_redis_thaw(&server);
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_PEEK, 1, 1), NO_RECORD);
}

Test(redis_faults, a_frozen_server_cannot_hold_a_large_write)
{
    test_redis_freeze(&server);
    idem_op *const completion = op_on(IDEM_OP_COMPLETE, 0, 1);
    unsigned char *const outcome = calloc(1, IDEM_RESULT_MAX);
    completion->outcome = (idem_bytes){ outcome, IDEM_RESULT_MAX };
    cr_assert_eq(run_within(completion, 100), IDEM_VERDICT_UNKNOWN);
    free(outcome);
    test_redis_thaw(&server);
    dispatch_batch(1, 1, 10);
}

Test(redis_faults, a_restart_or_a_closed_idle_connection_costs_no_error)
{
    signal(SIGPIPE, SIG_DFL);
    open_store(server.url);
    dispatch_batch(0, 2, 10);
    test_redis_run(&server, "CLIENT KILL TYPE normal");
    dispatch_batch(2, 2, 1 << 20);

    test_redis_kill(&server);
    idem_op *const claim = op_on(IDEM_OP_CLAIM, 0, 2);
    submit(claim, PATIENT_MS);
    for (int i = 0; i < 6; i++)
        cr_assert_eq(turn_loop(10), 0);
    test_redis_restart(&server);
    await_answers(1);
    cr_assert_eq(claim->verdict, IDEM_VERDICT_DONE, "%s", error.message);
    dispatch_batch(4, 2, 10);
}

Test(redis_faults, an_outage_is_waited_out_once_and_without_spinning)
{
    proxy->refuse = true;
    test_proxy_cut(proxy);
    proxy->connections = 0;
    const int64_t start_ms = idem_now_ms();
    cr_assert_eq(run_within(op_on(IDEM_OP_CLAIM, 0, 1), 500), IDEM_VERDICT_UNKNOWN);
    cr_assert_geq(idem_now_ms() - start_ms, 500);
    cr_assert_leq(proxy->connections, 15);

    int calls_left = 10;
    do {
        cr_assert_gt(calls_left--, 0, "callers still try more than once");
        proxy->connections = 0;
        cr_assert_eq(run_within(op_on(IDEM_OP_CLAIM, 1, 1), 500), IDEM_VERDICT_NOT_APPLIED);
    } while (proxy->connections != 1);

    proxy->refuse = false;
    assert_verdict(op_on(IDEM_OP_CLAIM, 1, 1), GRANTED);
}

Test(redis_faults, an_idle_loop_goes_quiet_when_the_server_hangs_up)
{
    struct pollfd watched = { store->methods->descriptor(connection), POLLIN, 0 };
    const pid_t child = test_fork(); /* it holds a copy of the socket */
    if (child == 0)
        _exit(pause());
    test_proxy_cut(proxy);
    cr_assert_eq(turn_loop(PATIENT_MS), 0);
    cr_assert_eq(poll(&watched, 1, 0), 0);
    cr_assert_eq(store->methods->patience_ms(connection), -1);
    test_kill(child);
}

static size_t open_descriptors(size_t *inheritable)
{
    size_t count = 0;
    DIR *const folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(folder)); count++)
        *inheritable += fcntl((int)strtol(entry->d_name, NULL, 10), F_GETFD) == 0;
    closedir(folder);
    return count;
}

Test(redis_faults, descriptors_are_neither_leaked_nor_passed_to_programs)
{
    open_store(text_of("redis://redis.test:%d", server.port)); /* which starts the name server */
    close_store();
    size_t inheritable_before = 0;
    size_t inheritable = 0;
    const size_t before = open_descriptors(&inheritable_before);
    open_store(text_of("redis://redis.test:%d", proxy->port));
    store->methods->descriptor(connection);
    for (unsigned i = 0; i < 10; i++) {
        test_proxy_cut(proxy);
        dispatch_batch(i, 1, 10);
    }
    cr_assert_eq(open_descriptors(&inheritable), before + 2);
    cr_assert_eq(inheritable, inheritable_before);
}

Test(redis_faults, a_dial_without_descriptors_fails_at_once)
{
    const char *const hosts[] = { "127.0.0.1", "redis.test" };
    for (size_t i = 0; i < 2; i++) {
        open_store(text_of("redis://%s:%d", hosts[i], server.port));
        struct rlimit limit;
        REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
        REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }) == 0);
        const idem_verdict verdict = run_within(op_on(IDEM_OP_CLAIM, 0, 1), 100 * PATIENT_MS);
        REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
        cr_assert_eq(verdict, IDEM_VERDICT_NOT_APPLIED);
        CONTAINS(error.message, "Too many open files");
        assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    }
}

Test(redis_faults, readonly_is_followed_to_the_new_primary_and_not_retried_for_ever)
{
    test_redis promoted = test_redis_start(TEST_REDIS_DURABLE);
    open_store(text_of("redis://redis.test:%d", server.port));
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    test_redis absent = test_redis_reserve();
    test_redis_run(&server, "REPLICAOF 127.0.0.1 %d", absent.port);

    cr_assert_leq(run_within(op_on(IDEM_OP_CLAIM, 1, 1), 300), IDEM_VERDICT_NOT_APPLIED);
    cr_assert(strstr(error.message, "read-only replica") || strstr(error.message, "timed out"));

    test_redis_run(&server, "REPLICAOF NO ONE");
    assert_verdict(op_on(IDEM_OP_PEEK, 0, 1), PENDING);
    test_redis_run(&server, "REPLICAOF 127.0.0.1 %d", absent.port);
    resolver.port = promoted.port;
    assert_verdict(op_on(IDEM_OP_COMPLETE, 0, 1), GRANTED);
    cr_assert_eq(test_redis_run(&promoted, "EXISTS %s", key_of(0)), 1);
    test_redis_stop(&absent);
    test_redis_stop(&promoted);
}

Test(redis_faults, a_server_that_comes_back_evicting_records_and_replays_but_grants_nothing)
{
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    test_redis_configure(&server, "maxmemory 100mb\nmaxmemory-policy allkeys-lru");
    test_redis_restart(&server);
    assert_verdict(sized_completion(0, 1, 10), GRANTED);
    replay_batch(0, 1, 10);
    assert_verdict(op_on(IDEM_OP_CLAIM, 1, 1), NOT_APPLIED);
    CONTAINS(error.message, "allkeys-lru");

    test_redis_run(&server, "CONFIG SET maxmemory-policy noeviction");
    assert_verdict(op_on(IDEM_OP_CLAIM, 1, 1), GRANTED);
}

Test(redis_faults, an_evicting_policy_set_on_a_running_server_is_noticed)
{
    test_redis_run(&server, "CONFIG SET maxmemory 100mb");
    test_redis_run(&server, "CONFIG SET maxmemory-policy allkeys-lru");
    ((redis_session *)connection)->client.routes.nodes[0]->probe.due_ms -= 30000;
    replay_batch(1000, 1, 10);
    assert_verdict(op_on(IDEM_OP_CLAIM, 1, 1), NOT_APPLIED);
    CONTAINS(error.message, "allkeys-lru");
}

Test(redis_faults, a_changed_password_is_reported_at_once)
{
    test_redis_run(&server, "CONFIG SET requirepass secret");
    test_proxy_cut(proxy);
    assert_verdict(op_on(IDEM_OP_PEEK, 0, 1), NOT_APPLIED);
    CONTAINS(error.message, "needs a password");
}

static _Noreturn void serve(int listener, const char *handshake, const char *const answers[])
{
    for (;;) {
        const int client = accept(listener, NULL, NULL);
        char request[8192];
        for (bool has_shaken = false; recv(client, request, sizeof request, 0) > 0;
             has_shaken = true) {
            const char *const answer = has_shaken ? *answers : handshake;
            answers += has_shaken && answers[1];
            send(client, answer, strlen(answer), MSG_NOSIGNAL);
        }
        close(client);
    }
}

/* A server that answers a probe as Redis 7 does, then gives each request the next of `answers`. */
static pid_t impersonate(const char *const answers[])
{
    static const char facts[] = "#\r\nredis_version:7.0.0\r\nmaxmemory_policy:noeviction\r\n";
    const char *const handshake = text_of("*0\r\n$%zu\r\n%s\r\n", strlen(facts), facts);
    int port;
    const int listener = test_listen(&port);
    const pid_t child = test_fork();
    if (child == 0)
        serve(listener, handshake, answers);
    close(listener);
    proxy->target_port = port;
    test_proxy_cut(proxy);
    /* This takes the connection past the cut, so that no later request is in doubt. */
    assert_verdict(op_on(IDEM_OP_PEEK, 0, 1), NO_RECORD);
    return child;
}

static const char no_record[] = "*4\r\n:1\r\n:1\r\n$-1\r\n:-2\r\n";

Test(redis_faults, passing_errors_are_waited_out)
{
    const pid_t fake = impersonate((const char *[]){
        no_record, "-LOADING x\r\n", "-TRYAGAIN x\r\n", "-CLUSTERDOWN x\r\n", "-BUSY x\r\n",
        "-MASTERDOWN x\r\n", "$-1\r\n", "-LOADING Redis is loading\r\n", NULL });
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    cr_assert_leq(run_within(op_on(IDEM_OP_CLAIM, 1, 1), 100), IDEM_VERDICT_NOT_APPLIED);
    test_kill(fake);
}

Test(redis_faults, a_script_that_fails_halfway_leaves_its_operations_unknown)
{
    const pid_t fake = impersonate((const char *[]){ no_record, "-ERR script died\r\n", NULL });
    assert_verdict(op_on(IDEM_OP_COMPLETE, 0, 1), UNKNOWN);
    CONTAINS(error.message, "script died");
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), NOT_APPLIED);
    test_kill(fake);
}

Test(redis_faults, nonsense_is_never_taken_for_success)
{
    static const char *const nonsense[] = {
        "HTTP/1.1 400 Bad Request\r\n",
        "+OK\r\n",
        ":1\r\n",
        "*1\r\n:1\r\n",
        "*2\r\n:1\r\n:1\r\n",
        "*4\r\n:1\r\n:2\r\n$-1\r\n:-2\r\n",
        "$5\r\nab",
    };
    for (size_t i = 0; i < sizeof nonsense / sizeof *nonsense; i++) {
        const pid_t fake = impersonate((const char *[]){ no_record, nonsense[i], NULL });
        cr_expect_eq(run_within(op_on(IDEM_OP_COMPLETE, 0, 1), 30), IDEM_VERDICT_UNKNOWN, "%zu", i);
        cr_expect_leq(run_within(op_on(IDEM_OP_CLAIM, 0, 1), 30), IDEM_VERDICT_NOT_APPLIED, "%zu",
                      i);
        test_kill(fake);
    }
}

Test(redis_faults, a_server_that_repeats_the_password_is_not_quoted)
{
    int port;
    const int listener = test_listen(&port);
    const pid_t child = test_fork();
    if (child == 0) {
        static const char echo[] = "-ERR unknown command AUTH secret\r\n";
        send(accept(listener, NULL, NULL), echo, strlen(echo), MSG_NOSIGNAL);
        _exit(pause());
    }
    close(listener);
    expect_refusal(text_of("redis://:secret@127.0.0.1:%d", port), IDEM_ERR_STORE,
                   "authentication failed");
    test_kill(child);
}

Test(redis_faults, a_resent_forget_spares_the_next_record_on_its_key)
{
    idem_op *const forget = op_on(IDEM_OP_FORGET, 1000, 0);
    submit(forget, PATIENT_MS);
    struct pollfd watched = { store->methods->descriptor(connection), POLLIN, 0 };
    cr_assert_eq(poll(&watched, 1, PATIENT_MS), 1); /* it has read the record */
    proxy->cut_answers = 1;
    cr_assert_eq(turn_loop(0), 0);
    AWAIT(proxy->cut_answers == 0);

    idem_connection *const first = connection;
    connection = store->methods->connect(store);
    assert_verdict(op_on(IDEM_OP_CLAIM, 1000, 2), GRANTED);
    assert_verdict(op_on(IDEM_OP_COMPLETE, 1000, 2), GRANTED);
    store->methods->disconnect(connection, false);
    connection = first;
    await_answers(1);
    cr_assert_eq(forget->verdict, IDEM_VERDICT_NOT_OWNER);
    assert_verdict(op_on(IDEM_OP_PEEK, 1000, 0), DONE);
}
