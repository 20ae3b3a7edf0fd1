/* Handlers, middleware and callbacks that never return, and threads that are cancelled. */
#include "fixture.h"

#include <setjmp.h>
#include <unistd.h>

void throw_exception(void);
void catch_exception(void (*work)(void));

TestSuite(unwinding, .fini = tear_down);

static enum { BY_EXCEPTION, BY_LONGJMP, BY_EXIT, BY_CANCELLATION, EXITS } exit_by;
static jmp_buf landing;

/* AddressSanitizer must be told that frames are left, as it is for the other three. */
__attribute__((weak)) void __asan_handle_no_return(void);

static void leave(void)
{
    if (exit_by == BY_EXCEPTION)
        throw_exception();
    if (exit_by == BY_LONGJMP)
        longjmp(landing, 1);
    if (exit_by == BY_EXIT)
        pthread_exit(NULL);
    if (__asan_handle_no_return)
        __asan_handle_no_return();
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

static idem_status never_return(idem_call *call, receipt *draft)
{
    (void)call, (void)draft;
    leave();
    return IDEM_OK;
}

static void (*work)(void);

static void *do_work(void *unused)
{
    if (setjmp(landing) == 0)
        catch_exception(work);
    /* A thread that goes on is inside no call any more. */
    EXPECT_STATUS(IDEM_OK, REFUND("afterwards"));
    return unused;
}

/* Open a fresh bus, and have a thread leave `left` in each way. */
static void leave_each_way(idem_bus_options options, void (*left)(void), void (*judge)(void))
{
    for (exit_by = 0; exit_by < EXITS; exit_by++) {
        options.name_space = text_of("%d-%d", getpid(), exit_by);
        reopen_bus(NULL, options);
        work = left;
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, do_work, NULL) == 0);
        pthread_join(thread, NULL);
        judge();
    }
}

static void charge_once(void)
{
    CHARGE("k", .then = never_return);
}

static void expect_abandoned(void)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k"));
    EXPECT_STATUS(IDEM_OK, CHARGE("other"));
}

Test(unwinding, handler_that_never_returns_is_abandoned)
{
    leave_each_way((idem_bus_options){ 0 }, charge_once, expect_abandoned);
}

static idem_status post_inside(idem_call *call, receipt *draft)
{
    post_entry_dispatch(idem_call_bus(call), &(post_entry){ "inner", never_return },
                        idem_call_reply(call));
    return never_return(call, draft); /* on a store without transactions */
}

static void charge_around_a_transaction(void)
{
    CHARGE("k", .then = post_inside);
}

static void expect_rolled_back(void)
{
    expect_abandoned();
    idem_status status = post_entry_dispatch(bus, &(post_entry){ "inner" }, &reply);
    CHECK((status == IDEM_OK && !reply.replayed) || status == IDEM_ERR_ARGUMENT);
}

Test(unwinding, every_call_that_is_left_ends_and_a_transaction_is_rolled_back)
{
    leave_each_way((idem_bus_options){ .max_connections = 1 }, charge_around_a_transaction,
                   expect_rolled_back);
}

static void gather_with_one_that_leaves(void)
{
    seem_quick("charge");
    crowd_gather(10, NULL);
    crowd.cmds[3].then = never_return;
    shared->runs = 0;
}

static void dispatch_batch(void)
{
    gather_with_one_that_leaves();
    crowd_dispatch(IN_A_BATCH);
}

static void expect_one_abandoned(void)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, crowd.replies[3].status);
    crowd_dispatch(IN_A_BATCH);
    CHECK(crowd_count(IDEM_OK) == 9 && shared->runs == 10 + (exit_by <= BY_LONGJMP));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, crowd.replies[3].status);
}

Test(unwinding, batch_records_what_ran_and_frees_what_did_not)
{
    leave_each_way((idem_bus_options){ 0 }, dispatch_batch, expect_one_abandoned);
}

static idem_loop *loop;

static void process_loop(void)
{
    gather_with_one_that_leaves();
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, NULL));
    crowd_submit(loop);
    run_loop_until_zero(loop, &crowd.unanswered);
}

static void expect_loop_to_go_on(void)
{
    CHECK(NOTICES(STARTED) == NOTICES(RECORDED) + NOTICES(RELEASED) + 1);
    idem_loop_close(loop);
    CHECK(crowd.unanswered == 0 && crowd_count(IDEM_OK) == 9);
    expect_one_abandoned();
}

Test(unwinding, loop_holds_no_claim_meanwhile_and_then_goes_on)
{
    leave_each_way((idem_bus_options){ 0 }, process_loop, expect_loop_to_go_on);
}

static int open_calls;

static idem_status enter(void *context, idem_call *call, void **state)
{
    (void)state;
    if (context && !strcmp(idem_call_name(call), "audit"))
        leave();
    open_calls++;
    return IDEM_OK;
}

static void depart(void *context, const idem_call *call, void *state, const idem_reply *ending)
{
    (void)context, (void)call, (void)state, (void)ending;
    open_calls--;
}

static void dispatch_audit(void)
{
    audit_dispatch(bus, &(audit){ 0 }, &result, &reply);
}

static void submit_audit(void)
{
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, NULL));
    audit_submit(loop, &(audit){ 0 }, &result, &reply, count_down, &open_calls);
}

static void expect_middleware_unwound(void)
{
    idem_loop_close(loop);
    CHECK(open_calls == 0);
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
}

Test(unwinding, middleware_that_never_returns_leaves_the_others_balanced)
{
    const idem_middleware middleware[] = { { enter, depart }, { enter, depart, &open_calls } };
    const idem_bus_options options = { .middleware = middleware, .middleware_count = 2 };
    leave_each_way(options, dispatch_audit, expect_middleware_unwound);
    leave_each_way(options, submit_audit, expect_middleware_unwound);
}

static void *dispatch_while_cancelled(void *status)
{
    pthread_cancel(pthread_self());
    *(idem_status *)status = CHARGE("held") == IDEM_ERR_IN_PROGRESS ? CHARGE("free") : reply.status;
    return NULL;
}

Test(unwinding, cancellation_waits_until_the_bus_has_been_left)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 20, .max_connections = 1 });
    background first;
    start_and_hold(&first, (charge){ "held", .then = hold });
    idem_status status = IDEM_DEFERRED;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, dispatch_while_cancelled, &status) == 0);
    pthread_join(thread, NULL);
    EXPECT_STATUS(IDEM_OK, status);
    EXPECT_STATUS(IDEM_OK, finish(&first));
}
