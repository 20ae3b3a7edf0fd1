#include "store.h"

#include "base/common.h"
#include "support/process.h"
#include "world.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { SUBMITTED_MAX = 1024 };

typedef struct simulated_store {
    idem_store base;
    process *home;
} simulated_store;

typedef struct simulated_connection {
    idem_connection base;
    bool in_use;
    world_session session;
    int fd; /* never readable: timeout_ms_of() says when an answer is due */
    size_t count;
    struct {
        idem_op *op;
        int64_t due_ms;
    } submitted[SUBMITTED_MAX];
} simulated_connection;

static process *home_of(const idem_connection *connection)
{
    return ((const simulated_store *)connection->store)->home;
}

static int64_t latency_ms(void)
{
    return dice_below(&world.dice, dice_chance(&world.dice, 50) ? 30 : 2);
}

/* Two threads must never have one connection. */
static simulated_connection *idle(idem_connection *connection)
{
    simulated_connection *const self = (simulated_connection *)connection;
    REQUIRE(!self->in_use);
    return self;
}

/* A message's way to or from the store, during which the process may be struck. */
static void travel(idem_connection *connection)
{
    process *const home = home_of(connection);
    if (world_strikes(FAULT_PAUSE))
        home->paused_until_ms = world.now_ms + world_delay_ms();
    if (dice_chance(&world.dice, 300) && world_strikes(FAULT_CRASH))
        home->crashed = true;
    if (connection->store->methods->immediate) {
        test_sleep_ms(0);
        return;
    }
    simulated_connection *const self = idle(connection);
    self->in_use = true;
    test_sleep_ms(latency_ms());
    self->in_use = false;
}

static bool is_cut_off(const idem_connection *connection, idem_op *op)
{
    if (home_of(connection)->crashed)
        idem_op_fail(op, IDEM_VERDICT_UNKNOWN, "the process has crashed");
    return home_of(connection)->crashed;
}

static void send_op(idem_connection *connection, idem_op *op, bool may_block)
{
    for (bool resent = false;
         !is_cut_off(connection, op) && !world_execute(op, connection->store, resent);
         resent = true)
        if (may_block)
            travel(connection);
}

static void execute(idem_connection *connection, idem_op *const *ops, size_t count,
                    uint64_t timeout_ms)
{
    (void)timeout_ms;
    travel(connection);
    for (size_t i = 0; i < count; i++)
        send_op(connection, ops[i], true);
    travel(connection);
}

static void begin(idem_connection *connection, idem_op *claim, uint64_t timeout_ms)
{
    (void)timeout_ms;
    travel(connection);
    if (is_cut_off(connection, claim))
        world_hang_up(&idle(connection)->session);
    else
        world_begin(&idle(connection)->session, claim, connection);
    travel(connection);
}

static void end(idem_connection *connection, idem_op *op, bool keep_writes, uint64_t timeout_ms)
{
    (void)timeout_ms;
    travel(connection);
    if (home_of(connection)->crashed)
        world_hang_up(&idle(connection)->session);
    world_end(&idle(connection)->session, op, keep_writes);
    travel(connection);
}

void store_write(idem_connection *connection, trail by)
{
    world_write(&idle(connection)->session, by);
}

static idem_status list(idem_connection *connection, idem_record_visitor *visit, void *context,
                        idem_error *error)
{
    (void)connection;
    return world_list(false, visit, context, error);
}

static idem_status list_recoverable(idem_connection *connection, idem_record_visitor *visit,
                                    void *context, idem_error *error)
{
    travel(connection);
    const idem_status status =
        home_of(connection)->crashed
            ? idem_error_set(error, IDEM_ERR_STORE, "the process has crashed")
            : world_list(true, visit, context, error);
    travel(connection);
    return status;
}

/* One shard of two is sick now and then. */
static int64_t shard_latency_ms(const idem_connection *connection, const idem_op *op)
{
    const bool sick = connection->store->methods->sharded && op->id.bytes[0] % 2 == 1 &&
                      dice_chance(&world.dice, 200);
    return sick ? dice_below(&world.dice, 40) : latency_ms();
}

static void submit(idem_connection *connection, idem_op *const *ops, size_t count,
                   uint64_t timeout_ms)
{
    (void)timeout_ms;
    simulated_connection *const self = idle(connection);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(self->count < SUBMITTED_MAX);
        send_op(connection, ops[i], false);
        self->submitted[self->count].op = ops[i];
        self->submitted[self->count++].due_ms = world.now_ms + shard_latency_ms(connection, ops[i]);
    }
}

static size_t collect(idem_connection *connection, idem_op **answered, size_t capacity)
{
    simulated_connection *const self = idle(connection);
    size_t count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->submitted[i].due_ms <= world.now_ms && count < capacity)
            answered[count++] = self->submitted[i].op;
        else
            self->submitted[kept++] = self->submitted[i];
    }
    self->count = kept;
    return count;
}

static int timeout_ms_of(const idem_connection *connection)
{
    const simulated_connection *const self = (const simulated_connection *)connection;
    int64_t due_ms = INT64_MAX;
    for (size_t i = 0; i < self->count; i++)
        due_ms = idem_min(due_ms, self->submitted[i].due_ms);
    return self->count == 0 ? -1 : (int)idem_max(0, due_ms - world.now_ms);
}

static int descriptor(idem_connection *connection)
{
    return ((simulated_connection *)connection)->fd;
}

static idem_connection *open_connection(idem_store *store)
{
    simulated_connection *const self = malloc(sizeof *self);
    REQUIRE(self);
    self->base.store = store;
    self->fd = eventfd(0, EFD_CLOEXEC);
    self->count = 0;
    self->in_use = false;
    self->session = (world_session){ 0 };
    return &self->base;
}

static void close_connection(idem_connection *connection, bool inherited)
{
    (void)inherited;
    REQUIRE(idle(connection)->count == 0 && idle(connection)->session.depth == 0);
    close(descriptor(connection));
    free(connection);
}

static void close_store(idem_store *store)
{
    free(store);
}

#define REQUIRED \
    .size = sizeof(idem_store_methods), .execute = execute, .close = close_store, .list = list, \
    .list_recoverable = list_recoverable
#define CONNECTED \
    .connect = open_connection, .disconnect = close_connection, .begin = begin, .end = end
#define PIPELINED \
    .submit = submit, .collect = collect, .descriptor = descriptor, .patience_ms = timeout_ms_of

idem_store *store_new(store_shape shape, process *home)
{
    static const idem_store_methods shapes[STORE_SHAPES] = {
        [STORE_IMMEDIATE] = { REQUIRED, .immediate = 1 },
        [STORE_BLOCKING] = { REQUIRED, CONNECTED },
        [STORE_PIPELINED] = { REQUIRED, CONNECTED, PIPELINED },
        [STORE_SHARDED] = { REQUIRED, CONNECTED, PIPELINED, .sharded = 1 },
    };
    simulated_store *const store = malloc(sizeof *store);
    REQUIRE(store);
    *store = (simulated_store){ .base.methods = &shapes[shape], .home = home };
    return &store->base;
}
