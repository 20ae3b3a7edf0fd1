/* Commands that finish themselves. */
#include "bank.h"
#include "spy.h"

#include "bus/engine.h"
#include "bus/round_trip.h"

#include <idem/testing.h>

#include <limits.h>
#include <unistd.h>

static idem_recovery *recovery;

static void close_all(void)
{
    shared->let_go = true;
    idem_recovery_close(recovery);
    tear_down();
}

TestSuite(recovery, .init = set_up, .fini = close_all);

static void open_recovery(idem_recovery_options options)
{
    options.poll_ms = 5;
    options.backoff_ms = options.backoff_ms ? options.backoff_ms : 1;
    EXPECT_STATUS(IDEM_OK, idem_recovery_open(&recovery, bus, &payouts_map, &options, &error));
}

static idem_arena memory;

/* An operation on the record of the last reply, with its fingerprint and a lease of 1 ms. */
static idem_op operate(idem_op_kind kind, const idem_digest *id)
{
    static uint64_t owner = 100;
    idem_op op = {
        .kind = IDEM_OP_PEEK, .id = *id, .name = "payout", .memory = &memory, .error = &error
    };
    idem_pool_execute(&bus->engine->pool, (idem_op *[]){ &op }, 1);
    op.kind = kind, op.take_over = true, op.owner = owner++, op.lease_ms = 1, op.ttl_ms = 3600000;
    op.fingerprint = op.record.fingerprint;
    idem_pool_execute(&bus->engine->pool, (idem_op *[]){ &op }, 1);
    return op;
}

static bool has_lapsed(void)
{
    idem_op peek = operate(IDEM_OP_PEEK, &reply.id);
    return idem_record_is_abandoned(&peek.record, peek.now_ms);
}

/* Have a process take the record over and die, so many times. */
static void crash(int times)
{
    for (int i = 0; i < times; i++) {
        CHECK(operate(IDEM_OP_CLAIM, &reply.id).verdict == IDEM_VERDICT_GRANTED);
        AWAIT(has_lapsed());
    }
}

static void leave_in_doubt(const char *key)
{
    bank.on_pay = time_out;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, PAYOUT(key));
    bank.on_pay = NULL;
}

Test(recovery, retry_asks_the_recovery_function_and_gets_what_it_found)
{
    leave_in_doubt("k");
    CHECK(PAYOUT("k") == IDEM_OK && got.found && got.attempt == 2 && !reply.replayed);
    CHECK(PAYOUT("k") == IDEM_OK && got.found && reply.replayed);
    CHECK(bank.payments == 1 && bank.questions == 1 && !strcmp(bank.pay_key, bank.ask_key));
}

Test(recovery, recovered_command_is_the_one_that_was_dispatched_but_for_ignored_fields)
{
    leave_in_doubt("k");
    CHECK(recover_now() == 1);
    CHECK(recover_now() == 0);
    CHECK(bank.asked.account == 7 && bank.asked.cents == 1500 && !bank.asked.token);
    CHECK(!strcmp(bank.asked.iban, "DE02 SECRET") && !strcmp(bank.pay_key, bank.ask_key));
    CHECK(PAYOUT("k") == IDEM_OK && got.found && reply.replayed && bank.payments == 1);

    idem_bytes kept = operate(IDEM_OP_PEEK, &reply.id).record.outcome;
    CHECK(!memmem(kept.data, kept.size, "SECRET", 6));
}

Test(recovery, rejection_is_recorded)
{
    leave_in_doubt("k");
    bank.on_ask = say_no;
    CHECK(recover_now() == 1 && PAYOUT("k") == IDEM_ERR_REJECTED && reply.replayed);
}

Test(recovery, handler_runs_as_the_next_attempt_if_nothing_had_happened)
{
    leave_in_doubt("k");
    bank.on_ask = be_down;
    CHECK(recover_now() == 1 && bank.payments == 2);
    CHECK(PAYOUT("k") == IDEM_OK && !got.found && got.attempt == 2);
}

static idem_status return_nonsense(idem_call *call)
{
    (void)call;
    return IDEM_ERR_FAILED;
}

Test(recovery, any_other_answer_runs_nothing_and_is_asked_again_without_limit)
{
    leave_in_doubt("k");
    for (int i = 0; i < 24; i++) {
        bank.on_ask = i % 4 < 2 ? time_out : return_nonsense;
        CHECK(i % 2 ? recover_now() == 1 : PAYOUT("k") == IDEM_ERR_ABANDONED);
    }
    CHECK(bank.payments == 1 && bank.questions == 24);
}

static idem_status finish_at_once(idem_call *call)
{
    idem_finish(call, be_down(call));
    return idem_defer(call);
}

Test(recovery, batches_and_loops_ask_too_and_the_answer_may_be_deferred)
{
    const payout cmds[] = { { 7, "a", 1500, "DE02 SECRET" }, { 7, "b", 1500, "DE02 SECRET" } };
    leave_in_doubt("a"), leave_in_doubt("b");
    bank.on_ask = finish_at_once;
    CHECK(payout_dispatch_many(bus, cmds, 1, &got, &reply) == IDEM_OK && got.attempt == 2);

    idem_loop *loop;
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, NULL));
    payout_submit(loop, &cmds[1], &got, &reply, count_down, &(int){ 1 });
    idem_loop_close(loop);
    CHECK(reply.status == IDEM_OK && bank.questions == 2 && bank.payments == 4);
}

Test(recovery, nothing_happened_is_said_only_when_nothing_will)
{
    bank.on_pay = be_down;
    EXPECT_STATUS(IDEM_ERR_FAILED, PAYOUT("k"));
    CHECK(recover_now() == 0);

    leave_in_doubt("k");
    bank.on_pay = bank.on_ask = be_down;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, PAYOUT("k"));
    bank.on_pay = NULL;
    CHECK(recover_now() == 1 && PAYOUT("k") == IDEM_OK && reply.replayed);
}

Test(recovery, lost_claim_or_release_is_an_unknown_outcome)
{
    idem_bus_close(bus);
    bus = open_spied_bus((idem_bus_options){ 0 });
    spy.refuse[IDEM_OP_CLAIM] = 1;
    EXPECT_STATUS(IDEM_ERR_STORE, PAYOUT("refused"));
    spy.lose_answer[IDEM_OP_CLAIM] = 1;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, PAYOUT("lost"));
    SAYS("answer lost");
    AWAIT(NOTICES(RELEASED) == 1);
    bank.on_pay = be_down;
    spy.refuse[IDEM_OP_RELEASE] = 1;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, PAYOUT("failed"));
}

static void recover_it_and_refuse_the_next_claim(void)
{
    EXPECT_STATUS(IDEM_OK, idem_testing_recover(real_bus, &payouts_map, NULL, &error));
    spy.refuse[IDEM_OP_CLAIM] = 1;
}

static void let_the_claim_lapse(void)
{
    idem_op copy = *spy.current;
    copy.lease_ms = 1;
    idem_pool_execute(&real_bus->engine->pool, (idem_op *[]){ &copy }, 1);
    test_sleep_ms(20);
    spy.before_next[IDEM_OP_RENEW] = recover_it_and_refuse_the_next_claim;
}

Test(recovery, fault_after_a_recovery_has_taken_the_claim_is_an_unknown_outcome)
{
    idem_bus_close(bus);
    bus = open_spied_bus((idem_bus_options){ 0 });
    spy.before_next[IDEM_OP_CLAIM] = let_the_claim_lapse;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, PAYOUT("k"));
    CHECK(bank.questions == 1);
    CHECK(bank.payments == 0);
}

static void forget_it(void)
{
    spy_deliver_claim(IDEM_OP_FORGET);
}

Test(recovery, record_that_is_forgotten_meanwhile_is_not_made_anew)
{
    idem_bus_close(bus);
    bus = open_spied_bus((idem_bus_options){ 0 });
    leave_in_doubt("k");
    spy.before_next[IDEM_OP_CLAIM] = forget_it;
    recover_now();
    CHECK(bank.payments == 1 && bank.questions == 0);
    CHECK(operate(IDEM_OP_PEEK, &reply.id).verdict == IDEM_VERDICT_NO_RECORD);
}

Test(recovery, payload_that_keeps_crashing_is_parked)
{
    reopen_bus(NULL, (idem_bus_options){ .max_crashes = 3 });
    leave_in_doubt("twice");
    crash(2);
    CHECK(recover_now() == 1);
    leave_in_doubt("thrice");
    crash(3);
    CHECK(recover_now() == 0 && PAYOUT("thrice") == IDEM_ERR_ABANDONED && bank.questions == 1);
    SAYS("parked");
    EXPECT_STATUS(IDEM_OK, payout_resolve(bus, &(payout){ 7, "thrice", 1500, "DE02 SECRET" },
                                          &(paid){ .cents = 3 }, &reply));
    CHECK(PAYOUT("thrice") == IDEM_OK && got.cents == 3);
}

Test(recovery, durable_handler_runs_again_and_its_finished_steps_replay)
{
    bank.on_step[1] = time_out;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, order_dispatch(bus, &(order){ "k", 5 }, &reply));
    bank.on_step[1] = NULL;
    bank.on_pay = be_down;
    CHECK(recover_now() == 1);
    bank.on_pay = NULL;
    CHECK(recover_now() == 1);
    CHECK(recover_now() == 0);
    CHECK(bank.steps[0] == 1 && bank.steps[1] == 2 && bank.steps[2] == 1);
    CHECK(order_dispatch(bus, &(order){ "k", 5 }, &reply) == IDEM_OK && reply.replayed);
}

Test(recovery, durable_failure_is_not_the_end)
{
    bank.on_pay = be_down;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, order_dispatch(bus, &(order){ "k", 5 }, &reply));
    CHECK(recover_now() == 1);
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, order_dispatch(bus, &(order){ NULL, 5 }, &reply));
}

static int recovered_calls;

static idem_status authorise(void *refused, idem_call *call, void **state)
{
    (void)state;
    recovered_calls += idem_call_is_recovered(call);
    /* So that a crash here is counted. */
    if (idem_call_is_recovered(call) && !strcmp(idem_call_name(call), "order"))
        CHECK(idem_attempt(call) > 1);
    return idem_call_is_recovered(call) && !strcmp(idem_call_name(call), *(const char **)refused)
               ? idem_reject(call, 401, "no token")
               : IDEM_OK;
}

Test(recovery, middleware_can_tell_and_its_refusal_is_never_the_outcome)
{
    static const char *refused = "order";
    const idem_middleware middleware = { authorise, .context = &refused };
    reopen_bus(NULL, (idem_bus_options){ .middleware = &middleware, .middleware_count = 1 });
    bank.on_pay = time_out;
    order_dispatch(bus, &(order){ "k", 5 }, &reply);
    bank.on_pay = NULL;
    CHECK(recover_now() == 0 && NOTICES(UNRECOVERED) == 1 && recovered_calls == 1);
    refused = "order_step";
    CHECK(recover_now() == 1 && recovered_calls == 3);
    refused = "";
    CHECK(recover_now() == 1 && order_dispatch(bus, &(order){ "k", 5 }, &reply) == IDEM_OK);
}

Test(recovery, build_that_would_drop_a_field_or_lacks_the_command_leaves_it)
{
    leave_in_doubt("k");
    idem_command changed = *idem_map_find(&payouts_map, "payout");
    idem_type type = *changed.type;
    idem_field fields[4];
    type.length = 0;
    for (size_t i = 0; i < changed.type->length; i++)
        if (strcmp(changed.type->fields[i].name, "iban") != 0)
            fields[type.length++] = changed.type->fields[i];
    type.fields = fields;
    changed.type = &type;

    const idem_command *others[] = { &changed, idem_map_find(&payouts_map, "order") };
    for (int i = 0; i < 2; i++) {
        size_t count;
        EXPECT_STATUS(IDEM_OK,
                      idem_testing_recover(bus, &(idem_map){ &others[i], 1 }, &count, NULL));
        CHECK(count == 0 && NOTICES(UNRECOVERED) == 1);
    }
    CHECK(PAYOUT("k") == IDEM_OK && got.attempt == 2);
}

Test(recovery, other_namespaces_are_left_alone)
{
    leave_in_doubt("k");
    idem_engine *engine = bus->engine;
    engine->name_space_digest++;
    CHECK(recover_now() == 0 && NOTICES(UNRECOVERED) == 0);
    engine->name_space_digest--;
    engine->options.name_space = "whose digest is the same";
    CHECK(recover_now() == 0 && bank.questions == 0);
}

Test(recovery, threads_finish_every_record_once_with_no_client)
{
    for (int i = 0; i < 100; i++)
        leave_in_doubt(text_of("%d", i));
    crash(1);
    idem_recovery *second;
    open_recovery((idem_recovery_options){ .threads = 4 });
    EXPECT_STATUS(IDEM_OK, idem_recovery_open(&second, bus, &payouts_map, NULL, &error));
    AWAIT(NOTICES(RECORDED) == 100);
    idem_recovery_close(second);
    CHECK(bank.questions == 100 && bank.payments == 100);
}

Test(recovery, unknown_outcome_waits_for_its_back_off_and_a_crash_does_not)
{
    leave_in_doubt("timed out");
    leave_in_doubt("crashed");
    crash(1);
    open_recovery((idem_recovery_options){ .backoff_ms = 3600000 });
    AWAIT(NOTICES(RECORDED) == 1);
    test_sleep_ms(30);
    CHECK(bank.questions == 1 && PAYOUT("crashed") == IDEM_OK && reply.replayed);
}

static idem_status expect_to_be_alone(idem_call *call)
{
    (void)call;
    CHECK(++shared->held == 1);
    test_sleep_ms(10);
    shared->held--;
    return IDEM_OK;
}

Test(recovery, records_that_have_crashed_a_recovery_run_one_at_a_time)
{
    for (int i = 0; i < 4; i++) {
        leave_in_doubt(text_of("%d", i));
        crash(3);
    }
    bank.on_ask = expect_to_be_alone;
    open_recovery((idem_recovery_options){ 0 });
    AWAIT(NOTICES(RECORDED) == 4);
}

static void execute_nothing(idem_connection *connection, idem_op *const *ops, size_t count,
                            uint64_t ms)
{
    (void)connection, (void)ms;
    for (size_t i = 0; i < count; i++) {
        CHECK(ops[i]->kind == IDEM_OP_COMPLETE || ops[i]->outcome.size == 0);
        idem_op_decide(ops[i], NULL, 0, &(idem_record){ 0 });
    }
}

static void close_nothing(idem_store *store)
{
    (void)store;
}

Test(recovery, store_that_cannot_recover_says_so_and_gets_no_payload)
{
    static const idem_store_methods methods = { offsetof(idem_store_methods, sharded),
                                                execute_nothing, close_nothing };
    EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                  idem_recovery_open(&recovery, bus, &commands_map, NULL, &error));
    CONTAINS(error.message, "IDEM_DURABLE");
    idem_bus_close(bus);
    static idem_store store = { &methods };
    EXPECT_STATUS(IDEM_OK, idem_bus_open_store(&bus, &store, NULL, NULL));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                  idem_recovery_open(&recovery, bus, &payouts_map, NULL, &error));
    CONTAINS(error.message, "list_recoverable");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, order_dispatch(bus, &(order){ "k", 5 }, &reply));
    EXPECT_STATUS(IDEM_OK, PAYOUT("k"));
}

static idem_digest id_in_handler;

static idem_status note_id(idem_call *call, receipt *draft)
{
    id_in_handler = idem_call_id(call);
    return abandon(call, draft);
}

Test(recovery, reply_and_call_give_the_id_of_a_record_that_holds_no_payload)
{
    CHARGE("k", 1, "note", note_id);
    CHECK(!memcmp(&reply.id, &id_in_handler, sizeof reply.id));
    idem_op peek = operate(IDEM_OP_PEEK, &reply.id);
    CHECK(peek.verdict == IDEM_VERDICT_PENDING && peek.record.outcome.size == 0);
    CHARGE("");
    CHECK(!strcmp(idem_id_text(&reply.id, (char[IDEM_ID_TEXT_SIZE]){ 0 }),
                  "00000000000000000000000000000000"));
}

/* These move the memory store's clock. */

static void open_in_memory(void)
{
    reopen_bus("memory:", (idem_bus_options){ 0 });
}

TestSuite(lifetimes, .init = open_in_memory, .fini = close_all);

#define HOUR_MS UINT64_C(3600000)

Test(lifetimes, crash_is_recovered_once_its_lease_has_lapsed)
{
    idem_testing_crash_next(bus);
    PAYOUT("k");
    CHECK(recover_now() == 0);
    idem_testing_advance_clock(bus, 30000);
    CHECK(recover_now() == 1 && bank.questions == 1 && bank.payments == 1);
}

Test(lifetimes, record_is_parked_past_its_ttl_however_often_it_was_asked_about)
{
    leave_in_doubt("k");
    bank.on_ask = time_out;
    idem_testing_advance_clock(bus, HOUR_MS - 60000);
    CHECK(recover_now() == 1);
    idem_testing_advance_clock(bus, 120000);
    CHECK(recover_now() == 0);
    idem_testing_advance_clock(bus, HOUR_MS * 24 * 29);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, PAYOUT("k"));
    SAYS("parked");
}

Test(lifetimes, unknown_outcome_is_kept_for_30_days_unless_it_may_rerun)
{
    CHARGE("unknown", .then = abandon), CHARGE("done"), REFUND("k", .then = abandon);
    idem_testing_advance_clock(bus, HOUR_MS * (24 * 30 - 1));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("unknown"));
    CHECK(CHARGE("done") == IDEM_OK && !reply.replayed);
    CHECK(REFUND("k") == IDEM_OK && result.attempt == 1);
    idem_testing_advance_clock(bus, 2 * HOUR_MS);
    EXPECT_STATUS(IDEM_OK, CHARGE("unknown"));
}

Test(lifetimes, step_outlives_its_own_ttl_while_its_parent_may_be_resumed)
{
    bank.on_pay = time_out;
    order_dispatch(bus, &(order){ "k", 5 }, &reply);
    idem_testing_advance_clock(bus, 24 * HOUR_MS - 60000);
    CHECK(recover_now() == 1 && bank.steps[0] == 1);
}

static idem_status pay_out(idem_call *call)
{
    bank.on_pay = time_out;
    return payout_dispatch(idem_call_bus(call), &(payout){ 7, "k", 1500, "DE02 SECRET" }, &got,
                           idem_call_reply(call));
}

Test(lifetimes, so_does_a_step_that_is_finished_without_its_parent)
{
    bank.on_pay = pay_out;
    order_dispatch(bus, &(order){ "k", 5 }, &reply);
    CHECK(PAYOUT("k") == IDEM_OK && got.found);
    idem_testing_advance_clock(bus, 24 * HOUR_MS);
    CHECK(PAYOUT("k") == IDEM_OK && reply.replayed);
}
