#include "spy.h"

#include "bus/engine.h"
#include "bus/round_trip.h"

spy_controls spy;
idem_bus *real_bus;

static bool take(atomic_int *count)
{
    return *count > 0 && (*count)-- > 0;
}

static bool on_keeper(void)
{
    char name[16];
    pthread_getname_np(pthread_self(), name, sizeof name);
    return strcmp(name, "idem-renewer") == 0 || strcmp(name, "idem-upkeep") == 0;
}

static void execute_one(idem_op *op)
{
    spy.ops[op->kind]++;
    void (*interrupt)(void) = atomic_exchange(&spy.before_next[op->kind], NULL);
    if (interrupt) {
        spy.current = op;
        interrupt();
    }
    if (op->kind == IDEM_OP_CLAIM) {
        spy.last_claim = *op;
        if (atomic_exchange(&spy.delay_next_claim, false)) {
            idem_op_fail(op, IDEM_VERDICT_UNKNOWN, "delayed");
            return;
        }
    }
    if (take(&spy.refuse[op->kind]) || (spy.refuse_keeper && on_keeper())) {
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "refused");
        return;
    }
    idem_pool_execute(&real_bus->engine->pool, &op, 1);
    if (take(&spy.lose_answer[op->kind]))
        idem_op_fail(op, IDEM_VERDICT_UNKNOWN, "answer lost");
}

static void execute(idem_connection *connection, idem_op *const *ops, size_t count,
                    uint64_t timeout_ms)
{
    (void)connection, (void)timeout_ms;
    spy.calls++;
    test_sleep_ms(spy.delay_ms);
    for (size_t i = 0; i < count; i++)
        execute_one(ops[i]);
}

static idem_status purge(idem_connection *connection, size_t limit, size_t *removed,
                         idem_error *cause)
{
    (void)connection, (void)limit, (void)cause;
    *removed = 0;
    spy.purging = true;
    AWAIT(!spy.purge_hangs);
    return IDEM_OK;
}

static idem_status list_recoverable(idem_connection *connection, idem_record_visitor *visit,
                                    void *context, idem_error *cause)
{
    (void)connection;
    idem_pool own;
    idem_pool_init(&own, &real_bus->engine->keeper.upkeep.settings);
    idem_pooled *pooled = idem_pool_borrow(&own, IDEM_BORROW_OR_WAIT, cause);
    idem_status status =
        real_bus->engine->methods.list_recoverable(pooled->connection, visit, context, cause);
    idem_pool_give_back(&own, pooled, false);
    idem_pool_destroy(&own);
    return status;
}

static void close_store(idem_store *store)
{
    (void)store;
    idem_bus_close(real_bus);
}

idem_bus *open_spied_bus(idem_bus_options options)
{
    static const idem_store_methods methods = { sizeof methods, execute, close_store,
                                                .purge = purge,
                                                .list_recoverable = list_recoverable };
    static idem_store store = { &methods };
    real_bus = test_bus_open(NULL, (idem_bus_options){ 0 });
    options = test_bus_options(options);
    idem_bus *bus;
    REQUIRE(idem_bus_open_store(&bus, &store, &options, NULL) == IDEM_OK);
    return bus;
}

idem_verdict spy_deliver_claim(idem_op_kind as)
{
    idem_arena memory = { 0 };
    idem_error error;
    idem_op op = spy.last_claim;
    op.kind = as;
    op.force = true;
    op.owner = as == IDEM_OP_FORGET ? 0 : op.owner;
    op.memory = &memory;
    op.error = &error;
    idem_pool_execute(&real_bus->engine->pool, (idem_op *[]){ &op }, 1);
    idem_arena_free(&memory);
    return op.verdict;
}
