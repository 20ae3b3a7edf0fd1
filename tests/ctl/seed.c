/*
 * Leaves records in the store that IDEM_STORE names, for idemctl to find.
 *
 *   seed place KEY ENDING [NAMESPACE]   dispatch; it ends as ok, reject, abandon or crash
 *   seed pay KEY CUSTOMER               abandon a durable command, sealed with any SEAL_KEYS
 *   seed hold KEY COMMAND               run a shell command inside a transactional handler
 *   seed outcomes KIND HEX...           done records named "raw", with keys 1, 2, ...
 *   seed fill STATE COUNT NAME          done, expired, pending or lapsed records, keys 0, 1, ...
 */
#include "base/arena.h"
#include "codec/identity.h"
#include "orders.idem.h"
#include "store/open.h"
#include "support/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HOUR_MS = 3600000, BATCH = 1000 };

idem_status place(idem_call *call, const place_order *cmd, placed_order *result)
{
    if (strcmp(cmd->ending, "crash") == 0)
        _exit(0);
    if (strcmp(cmd->ending, "reject") == 0)
        return idem_reject(call, -402, "no \"credit\"\033[2J");
    if (strcmp(cmd->ending, "abandon") == 0)
        return idem_abandon(call, 1, "cannot tell");
    *result = (placed_order){ UINT64_MAX, idem_strdup(call, cmd->order) };
    return IDEM_OK;
}

idem_status pay(idem_call *call, const payout *cmd)
{
    (void)cmd;
    return idem_abandon(call, 1, "cannot tell");
}

idem_status hold(idem_call *call, const hold_key *cmd)
{
    (void)cmd;
    return system(idem_context(call)) == 0 ? IDEM_OK : idem_fail(call, 1, "the command failed");
}

static void dispatch(char **argv)
{
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.lease_ms = HOUR_MS;
    options.context = argv[3];
    options.name_space = argv[4];
    options.seal_keys = getenv("SEAL_KEYS");
    idem_bus *bus;
    REQUIRE(idem_bus_open(&bus, getenv("IDEM_STORE"), &options, NULL) == IDEM_OK);

    idem_reply reply = IDEM_REPLY_INIT;
    const place_order order = { -42, argv[2], { 0xab, 0, 0xcd, 1 }, argv[3] };
    if (strcmp(argv[1], "place") == 0)
        place_order_dispatch(bus, &order, &(placed_order){ 0 }, &reply);
    else if (strcmp(argv[1], "pay") == 0)
        payout_dispatch(bus, &(payout){ argv[2], argv[3], 1500, "hunter2" }, &reply);
    else
        hold_key_dispatch(bus, &(hold_key){ argv[2] }, &reply);
    printf("%s%s\n", idem_status_name(reply.status), reply.replayed ? " replayed" : "");
    idem_reply_free(&reply);
    idem_bus_close(bus);
}

static idem_op op_for(idem_record_kind kind, const char *name, long number)
{
    char text[24];
    const idem_bytes key = { (unsigned char *)text, snprintf(text, sizeof text, "%ld", number) };
    return (idem_op){
        .kind = IDEM_OP_COMPLETE,
        .attempt = 1,
        .owner = 7,
        .id = idem_record_id(&(idem_address){ kind, "", name, NULL, 0, &key, 1 }),
        .lease_ms = HOUR_MS,
        .ttl_ms = HOUR_MS,
        .name = name,
        .outcome = { (const unsigned char *)"\x81\xa2id\x01", 5 },
    };
}

static void write_all(idem_connection *connection, idem_op *ops, size_t count)
{
    idem_arena memory = { 0 };
    idem_op *pointers[BATCH];
    for (size_t i = 0; i < count; i++) {
        ops[i].memory = &memory;
        ops[i].error = idem_arena_alloc(&memory, sizeof *ops[i].error);
        pointers[i] = &ops[i];
    }
    connection->store->methods->execute(connection, pointers, count, HOUR_MS);
    for (size_t i = 0; i < count; i++)
        REQUIRE(ops[i].verdict == IDEM_VERDICT_GRANTED);
    idem_arena_free(&memory);
}

static void write_outcomes(idem_connection *connection, idem_record_kind kind, char **hexes)
{
    for (long i = 0; hexes[i]; i++) {
        idem_op op = op_for(kind, "raw", i + 1);
        unsigned char *const bytes = (unsigned char *)hexes[i];
        op.outcome = (idem_bytes){ bytes, strlen(hexes[i]) / 2 };
        for (size_t at = 0; at < op.outcome.size; at++)
            bytes[at] = strtoul((char[]){ hexes[i][2 * at], hexes[i][2 * at + 1], 0 }, NULL, 16);
        write_all(connection, &op, 1);
    }
}

static void fill(idem_connection *connection, const char *state, long count, const char *name)
{
    static idem_op ops[BATCH];
    const bool lapsed = strcmp(state, "lapsed") == 0;
    for (long i = 0; i < count; i++) {
        idem_op *const op = &ops[i % BATCH];
        *op = op_for(IDEM_RECORD_OF_COMMAND, name, i);
        if (lapsed || strcmp(state, "pending") == 0)
            op->kind = IDEM_OP_CLAIM;
        op->lease_ms = lapsed ? 1 : HOUR_MS;
        op->ttl_ms = strcmp(state, "expired") == 0 ? 1 : HOUR_MS;
        if (i % BATCH == BATCH - 1 || i == count - 1)
            write_all(connection, ops, i % BATCH + 1);
    }
    test_sleep_ms(20);
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 4);
    if (strcmp(argv[1], "place") == 0 || strcmp(argv[1], "pay") == 0 ||
        strcmp(argv[1], "hold") == 0) {
        dispatch(argv);
        return 0;
    }

    const idem_store_settings settings = { .timeout_ms = HOUR_MS };
    idem_store *store;
    REQUIRE(idem_store_open(&store, getenv("IDEM_STORE"), &settings, NULL) == IDEM_OK);
    idem_connection *const connection = store->methods->connect(store);
    if (strcmp(argv[1], "fill") == 0)
        fill(connection, argv[2], strtol(argv[3], NULL, 10), argv[4]);
    else
        write_outcomes(connection, strtol(argv[2], NULL, 10), argv + 3);
    store->methods->disconnect(connection, false);
    store->methods->close(store);
}
