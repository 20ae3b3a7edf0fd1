/* A transactional store that loses the answers to its commits, having undone each of them. */
#include "fixture.h"

#include <idem/store.h>

static int answers_to_lose;

static void execute(idem_connection *connection, idem_op *const *ops, size_t count, uint64_t ms)
{
    (void)connection, (void)ops, (void)count, (void)ms;
    test_die(__FILE__, __LINE__, "an operation was sent outside a transaction");
}

static void begin(idem_connection *connection, idem_op *claim, uint64_t ms)
{
    (void)connection, (void)ms;
    idem_op_decide(claim, NULL, 0, &(idem_record){ 0 });
}

static void end(idem_connection *connection, idem_op *op, bool keep_writes, uint64_t ms)
{
    (void)connection, (void)keep_writes, (void)ms;
    if (answers_to_lose-- > 0)
        idem_op_fail(op, IDEM_VERDICT_UNKNOWN, "answer lost");
    else
        idem_op_answer(op, IDEM_VERDICT_GRANTED, NULL, 0);
}

static void close_store(idem_store *store)
{
    (void)store;
}

static void open_doubtful_bus(void)
{
    static const idem_store_methods methods = { sizeof methods, execute, close_store,
                                                .begin = begin, .end = end };
    static idem_store store = { &methods };
    EXPECT_STATUS(IDEM_OK, idem_bus_open_store(&bus, &store, NULL, NULL));
}

TestSuite(doubt, .init = open_doubtful_bus, .fini = tear_down);

Test(doubt, commits_that_keep_getting_lost_end_in_an_error)
{
    answers_to_lose = 100;
    EXPECT_STATUS(IDEM_ERR_STORE, post_entry_dispatch(bus, &(post_entry){ "k" }, &reply));
    SAYS("a retry with the same key is safe");
    CHECK(!reply.recorded && shared->runs == 4);
}

static idem_status post_inside(idem_call *call, receipt *draft)
{
    EXPECT_STATUS(IDEM_ERR_STORE,
                  post_entry_dispatch(bus, &(post_entry){ "inner" }, idem_call_reply(call)));
    return fail(call, draft);
}

Test(doubt, savepoint_whose_answer_was_lost_is_not_tried_again)
{
    answers_to_lose = 1;
    EXPECT_STATUS(IDEM_ERR_FAILED,
                  post_entry_dispatch(bus, &(post_entry){ "outer", post_inside }, &reply));
    CHECK(shared->runs == 2);
}
