/* What a handler's ending means for its caller and for a retry. */
#include "fixture.h"

BUS_SUITE(outcomes);

static bool result_is_zero(void)
{
    return result.run == 0 && result.amount == 0 && result.id[0] == '\0' && !result.note;
}

Test(outcomes, duplicate_replays_the_result_without_running_the_handler)
{
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 1500, "rent"));
    CHECK(!reply.replayed && reply.recorded && reply.status == IDEM_OK && result.attempt == 1);
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 1500, "rent"));
    CHECK(reply.replayed && reply.recorded && shared->runs == 1);
    CHECK(result.amount == 1500 && !strcmp(result.id, "run-1") && !strcmp(result.note, "rent"));
    CHECK(NOTICES(STARTED) == 1 && NOTICES(RECORDED) == 1 && NOTICES(REPLAYED) == 1);
}

Test(outcomes, first_caller_gets_what_a_duplicate_decodes)
{
    char note[] = "rent";
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 1, note));
    note[0] = 'X';
    CHECK(!strcmp(result.note, "rent") && result.scratch == 0);
}

Test(outcomes, rejection_is_replayed_with_its_code_and_message)
{
    for (int i = 0; i < 2; i++) {
        EXPECT_STATUS(IDEM_ERR_REJECTED, CHARGE("k", 1, .then = reject));
        CHECK(reply.error.code == 402 && !strcmp(reply.error.message, "declined in run 1"));
        CHECK(reply.replayed == (i == 1) && reply.recorded && result_is_zero());
    }
    CHECK(shared->runs == 1);
}

Test(outcomes, retry_after_a_failure_runs_at_once)
{
    EXPECT_STATUS(IDEM_ERR_FAILED, CHARGE("k", 1, .then = fail));
    CHECK(reply.error.code == 503 && !reply.recorded && result_is_zero() && NOTICES(RELEASED) == 1);
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 2));
    CHECK(result.run == 2 && result.attempt == 1 && reply.error.message[0] == '\0');
}

Test(outcomes, abandoned_handler_never_runs_again)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k", 1, .then = abandon));
    CHECK(reply.error.code == 504 && result_is_zero());
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k", 1));
    SAYS("resolve");
    CHECK(shared->runs == 1 && NOTICES(ABANDONED) == 2);
}

static idem_status stray_status;

static idem_status return_stray_status(idem_call *call, receipt *draft)
{
    (void)call, (void)draft;
    return stray_status;
}

Test(outcomes, any_other_return_value_is_an_unknown_outcome)
{
    int strays[] = { -1, 999, IDEM_ERR_FAILED, IDEM_ERR_REJECTED, IDEM_ERR_STORE, IDEM_DEFERRED };
    for (int i = 0; i < 6; i++) {
        char key[] = { (char)('a' + i), '\0' };
        stray_status = (idem_status)strays[i];
        EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE(key, .then = return_stray_status));
        EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE(key));
    }
    CHECK(shared->runs == 6);
}

Test(outcomes, rerun_handler_takes_over_as_the_next_attempt)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, REFUND("k", 1, .then = abandon));
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, REFUND("k", 2));
    EXPECT_STATUS(IDEM_OK, REFUND("k", 1));
    CHECK(result.attempt == 2 && !reply.replayed);
}

Test(outcomes, failure_of_a_rerun_keeps_the_doubt)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, REFUND("k", 1, .then = abandon));
    EXPECT_STATUS(IDEM_ERR_FAILED, REFUND("k", 1, .then = fail));
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, REFUND("k", 2));
    EXPECT_STATUS(IDEM_OK, REFUND("k", 1));
    CHECK(result.attempt == 3);
}

static size_t note_size;

static idem_status write_long_note(idem_call *call, receipt *draft)
{
    char *note = idem_alloc(call, note_size + 1);
    *draft = (receipt){ .note = memset(note, 'n', note_size) };
    return IDEM_OK;
}

Test(outcomes, result_one_byte_over_the_limit_reaches_only_the_first_caller)
{
    /* The map's header, five names, three zeros, an empty id and the note's header. */
    note_size = IDEM_RESULT_MAX - (1 + sizeof "run attempt amount id note" + 3 + 1 + 5);
    EXPECT_STATUS(IDEM_OK, CHARGE("fits", .then = write_long_note));
    EXPECT_STATUS(IDEM_OK, CHARGE("fits"));
    CHECK(reply.replayed && strlen(result.note) == note_size);

    note_size++;
    EXPECT_STATUS(IDEM_OK, CHARGE("over", .then = write_long_note));
    CHECK(strlen(result.note) == note_size);
    EXPECT_STATUS(IDEM_ERR_UNREPLAYABLE, CHARGE("over"));
    SAYS("16777217 bytes");
    CHECK(shared->runs == 2 && result_is_zero());
}

static idem_status ignore_failed_allocation(idem_call *call, receipt *draft)
{
    draft->note = idem_alloc(call, SIZE_MAX);
    return IDEM_OK;
}

Test(outcomes, result_with_a_hole_from_lack_of_memory_is_never_a_success)
{
    EXPECT_STATUS(IDEM_ERR_UNREPLAYABLE, CHARGE("k", .then = ignore_failed_allocation));
    EXPECT_STATUS(IDEM_ERR_UNREPLAYABLE, CHARGE("k"));
    CHECK(shared->runs == 1);
}

Test(outcomes, result_may_feed_the_next_command)
{
    EXPECT_STATUS(IDEM_OK, CHARGE("first", 1, "second"));
    EXPECT_STATUS(IDEM_OK, CHARGE(result.note, 2, result.id));
    CHECK(!strcmp(result.note, "run-1"));
    EXPECT_STATUS(IDEM_OK, CHARGE(result.id, 3, result.note));
    EXPECT_STATUS(IDEM_OK, CHARGE("run-2", 3, "run-1"));
    CHECK(reply.replayed);
}

static void *finish_later(void *call)
{
    test_sleep_ms(10);
    idem_finish(call, idem_reject(call, 7, "later"));
    return NULL;
}

static pthread_t finisher;

static idem_status defer_to_thread(idem_call *call, receipt *draft)
{
    (void)draft;
    pthread_create(&finisher, NULL, finish_later, call);
    return idem_defer(call);
}

Test(outcomes, blocking_dispatch_waits_for_a_deferred_handler)
{
    EXPECT_STATUS(IDEM_ERR_REJECTED, CHARGE("k", .then = defer_to_thread));
    pthread_join(finisher, NULL);
    CHECK(reply.recorded && reply.error.code == 7);
}

Test(outcomes, null_arguments_are_refused)
{
    charge cmd = { .key = "k" };
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_dispatch(NULL, &cmd, &result, &reply));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_dispatch(bus, NULL, &result, &reply));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_dispatch(bus, &cmd, NULL, &reply));
    SAYS("result");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_dispatch(bus, &cmd, &result, NULL));
    CHECK(shared->runs == 0);
}
