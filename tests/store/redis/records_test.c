#include "fixture.h"

#include <poll.h>

static test_redis server;

static void start(void)
{
    server = test_redis_start(NULL);
    open_store(server.url);
}

static void stop(void)
{
    close_store();
    test_redis_stop(&server);
}

TestSuite(redis_records, .init = start, .fini = stop);

Test(redis_records, a_first_dispatch_takes_two_round_trips_and_a_replay_one)
{
    test_proxy *const proxy = test_proxy_start(server.port);
    open_store(text_of("redis://127.0.0.1:%d" RELAXED, proxy->port));
    assert_verdict(op_on(IDEM_OP_PEEK, 0, 1), NO_RECORD);
    proxy->round_trips = 0;
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_COMPLETE, 0, 1), GRANTED);
    cr_assert_eq(proxy->round_trips, 2);
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 2), DONE);
    cr_assert_eq(proxy->round_trips, 3);
    test_proxy_stop(proxy);
}

Test(redis_records, a_peek_for_a_done_record_is_one_get)
{
    dispatch_batch(0, 1, 10);
    assert_verdict(op_on(IDEM_OP_CLAIM, 1, 1), GRANTED);
    test_redis_run(&server, "CONFIG RESETSTAT");
    for (unsigned number = 0; number < 3; number++) {
        idem_op *const peek = op_on(IDEM_OP_PEEK, number, 0);
        peek->done_only = true;
        cr_assert_eq(run_within(peek, PATIENT_MS),
                     number == 0 ? IDEM_VERDICT_DONE : IDEM_VERDICT_NO_RECORD);
        cr_assert_eq(peek->record.outcome.size, number == 0 ? 10 : 0);
    }
    cr_assert_eq(calls(&server, "get"), 3);
    cr_assert_eq(calls(&server, "eval") + calls(&server, "evalsha"), 0);
}

Test(redis_records, a_batch_uses_lua_only_where_the_server_has_nothing_cheaper)
{
    const bool has_ifeq = !test_redis_says(&server, "syntax", "SET probe x IFEQ x");
    const bool has_nx_get = !test_redis_says(&server, "syntax", "SET probe x NX GET");
    test_redis_run(&server, "CONFIG RESETSTAT");
    dispatch_batch(0, 64, 46);
    cr_assert_eq(calls(&server, "eval") + calls(&server, "evalsha"),
                 (has_ifeq ? 0 : 1) + (has_nx_get ? 0 : 2));
}

Test(redis_records, a_record_takes_at_most_220_bytes)
{
    enum { RECORDS = 12500 }; /* as far between two sizes of Redis's table as 100,000 */
    dispatch_batch(RECORDS, 64, 46);
    for (unsigned first = 0; first < RECORDS; first += 500)
        dispatch_batch(first, 500, 46);
    open_store(server.url);
    test_redis_run(&server, "SCRIPT FLUSH");
    AWAIT(test_redis_info(&server, "connected_clients:") == 1);
    const long long full = test_redis_info(&server, "used_memory:");
    test_redis_run(&server, "FLUSHALL SYNC");
    const long long each = (full - test_redis_info(&server, "used_memory:")) / (RECORDS + 64);
    cr_assert(each > 100 && each <= 220, "%lld bytes", each);
}

Test(redis_records, outcomes_of_every_size_come_back_whole_and_leave_nothing_behind)
{
    static const size_t sizes[] = { 0, 2047, 2048, 16384, 65535, 65536, 262144 };
    unsigned count = 0;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++, count += 5)
        dispatch_batch(count, 5, sizes[i]);
    assert_verdict(op_on(IDEM_OP_CLAIM, count, 1), GRANTED);
    assert_verdict(sized_completion(count, 2, 5000), NOT_OWNER);
    assert_verdict(sized_completion(count, 1, 5000), GRANTED);
    assert_verdict(sized_completion(count, 1, 6000), GRANTED);
    replay_batch(count, 1, 5000);
    cr_assert_eq(test_redis_run(&server, "DBSIZE"), count + 1);
    const long long left_ms = test_redis_run(&server, "PTTL %s", key_of(count));
    cr_assert(left_ms > 86300000 && left_ms <= 86400000, "%lld", left_ms);
}

Test(redis_records, a_completion_writes_the_record_of_a_deleted_claim)
{
    for (unsigned large = 0; large < 2; large++) {
        assert_verdict(op_on(IDEM_OP_CLAIM, large, 1), GRANTED);
        test_redis_run(&server, "DEL %s", key_of(large));
        assert_verdict(sized_completion(large, 1, 10 + 5000 * large), GRANTED);
        replay_batch(large, 1, 10 + 5000 * large);
    }
}

Test(redis_records, age_survives_renewals)
{
    const int64_t start_ms = idem_now_ms();
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    for (int i = 0; i < 3; i++) {
        test_sleep_ms(40);
        assert_verdict(op_on(IDEM_OP_RENEW, 0, 1), GRANTED);
    }
    idem_op *const peek = op_on(IDEM_OP_PEEK, 0, 0);
    assert_verdict(peek, PENDING);
    cr_assert_geq(peek->now_ms - peek->record.claimed_at_ms, 100);
    cr_assert_leq(peek->now_ms - peek->record.claimed_at_ms, idem_now_ms() - start_ms + 1000);
    cr_assert_geq(peek->record.lease_until_ms - peek->record.claimed_at_ms, 300100);
    assert_verdict(op_on(IDEM_OP_COMPLETE, 0, 1), GRANTED);
}

static idem_op *takeover(unsigned number, uint64_t owner)
{
    idem_op *const op = op_on(IDEM_OP_CLAIM, number, owner);
    op->take_over = true;
    return op;
}

static void claim_and_lapse(unsigned number)
{
    idem_op *const claim = op_on(IDEM_OP_CLAIM, number, 1);
    claim->lease_ms = 1;
    assert_verdict(claim, GRANTED);
    test_sleep_ms(5);
}

Test(redis_records, of_takeovers_in_one_batch_only_the_first_wins)
{
    claim_and_lapse(0);
    idem_op *const ops[] = { takeover(0, 2), takeover(0, 3), takeover(0, 4) };
    store->methods->execute(connection, ops, 3, PATIENT_MS);
    for (size_t i = 0; i < 3; i++) {
        cr_assert_eq(ops[i]->verdict, i == 0 ? IDEM_VERDICT_GRANTED : IDEM_VERDICT_PENDING);
        cr_assert(ops[i]->record.owner == 2 && ops[i]->record.attempt == 2);
    }
}

/* A takeover reads and then writes. The owner acts in between, on another connection. */
static idem_verdict race_takeover(unsigned number, idem_op_kind owner_does)
{
    claim_and_lapse(number);
    idem_op *const rival = takeover(number, 2);
    const long long reads = calls(&server, "time");
    submit(rival, PATIENT_MS);
    struct pollfd watched = { store->methods->descriptor(connection), POLLIN, 0 };
    while (poll(&watched, 1, PATIENT_MS) == 1 && calls(&server, "time") == reads)
        cr_assert_eq(turn_loop(0), 0);

    idem_connection *const other = store->methods->connect(store);
    idem_op *const action = op_on(owner_does, number, 1);
    store->methods->execute(other, &action, 1, PATIENT_MS);
    store->methods->disconnect(other, false);
    cr_assert_eq(action->verdict, IDEM_VERDICT_GRANTED);
    await_answers(1);
    return rival->verdict;
}

Test(redis_records, an_owner_that_acts_during_a_takeover_wins)
{
    cr_assert_eq(race_takeover(0, IDEM_OP_RENEW), IDEM_VERDICT_PENDING);
    cr_assert_eq(race_takeover(1, IDEM_OP_COMPLETE), IDEM_VERDICT_DONE);
}

Test(redis_records, what_idem_did_not_write_fails_closed_and_is_left_alone)
{
    test_redis_run(&server, "SET %s hello", key_of(0));
    test_redis_run(&server, "SET %s %s", key_of(1), "");
    test_redis_run(&server, "HSET %s a b", key_of(2));
    test_redis_run(&server, "SET %s %s", key_of(3), text_of("\002D%040d", 1));
    test_redis_run(&server, "SET %s %s", key_of(4), "\001D");
    assert_verdict(op_on(IDEM_OP_CLAIM, 5, 2), GRANTED);
    test_redis_run(&server, "PERSIST %s", key_of(5));

    const long long changes = test_redis_info(&server, "rdb_changes_since_last_save:");
    for (unsigned number = 0; number < 6; number++) {
        for (idem_op_kind kind = IDEM_OP_CLAIM; kind <= IDEM_OP_FORGET; kind++) {
            idem_op *const op = op_on(kind, number, 1);
            op->take_over = true;
            assert_verdict(op, NOT_APPLIED);
            CONTAINS(error.message, key_of(number));
        }
    }
    cr_assert_eq(test_redis_info(&server, "rdb_changes_since_last_save:"), changes);

    idem_op *const forget = op_on(IDEM_OP_FORGET, 2, 0);
    forget->force = true;
    assert_verdict(forget, GRANTED);
    assert_verdict(op_on(IDEM_OP_CLAIM, 2, 1), GRANTED);
}

Test(redis_records, a_full_server_replays_renews_and_completes_but_takes_no_new_key)
{
    dispatch_batch(0, 1, 10);
    for (unsigned number = 1; number <= 4; number++)
        assert_verdict(op_on(IDEM_OP_CLAIM, number, 1), GRANTED);
    test_redis_run(&server, "DEL %s", key_of(3));
    test_redis_run(&server, "CONFIG SET maxmemory 1");

    open_store(server.url);
    replay_batch(0, 1, 10);
    assert_verdict(op_on(IDEM_OP_CLAIM, 1, 2), PENDING);
    assert_verdict(op_on(IDEM_OP_RENEW, 1, 1), GRANTED);
    for (unsigned number = 1; number <= 3; number++) {
        const size_t size = number == 2 ? 100000 : 10;
        assert_verdict(sized_completion(number, 1, size), GRANTED);
        replay_batch(number, 1, size);
    }
    assert_verdict(op_on(IDEM_OP_RELEASE, 4, 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_CLAIM, 4, 1), NOT_APPLIED);
    CONTAINS(error.message, "OOM");
}

Test(redis_records, flushed_scripts_cost_no_error)
{
    dispatch_batch(0, 3, 10);
    test_redis_run(&server, "SCRIPT FLUSH");
    dispatch_batch(3, 300, 10);
    test_redis_run(&server, "SCRIPT FLUSH");
    dispatch_batch(303, 3, 5000);
    assert_verdict(op_on(IDEM_OP_PEEK, 0, 1), DONE);
}

Test(redis_records, execute_sends_while_a_submitted_completion_is_unread)
{
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    idem_op *const completion = op_on(IDEM_OP_COMPLETE, 0, 1);
    submit(completion, 200);
    AWAIT(test_redis_says(&server, "paid", "GETRANGE %s -4 -1", key_of(0)));
    test_sleep_ms(210); /* an answer that came in time counts, however late it is read */
    const long long dials = test_redis_info(&server, "total_connections_received:");
    assert_verdict(op_on(IDEM_OP_CLAIM, 1, 1), GRANTED);
    cr_assert_eq(test_redis_info(&server, "total_connections_received:"), dials + 1);
    cr_assert_eq(store->methods->patience_ms(connection), 0);
    await_answers(1);
    cr_assert_eq(completion->verdict, IDEM_VERDICT_GRANTED);
    cr_assert_eq(store->methods->patience_ms(connection), -1);
}
