/*
 * Prints the JSON that a route answers `of kinds` with. Given a key, it can only replay from
 * IDEM_STORE, and abandons a first attempt.
 */
#include "codec/json.h"
#include "kinds.idem.h"
#include "support/process.h"

#include <math.h>
#include <msgpack.h>

int pack_even(msgpack_packer *packer, const int *value)
{
    return *value ? msgpack_pack_int(packer, *value / 2) : msgpack_pack_nil(packer);
}

int unpack_even(const msgpack_object *object, int *value, idem_arena *memory)
{
    (void)memory;
    *value = object->type == MSGPACK_OBJECT_NIL ? 0 : 2 * (int)object->via.i64;
    return 0;
}

idem_status give_kinds(idem_call *call, const ask_kinds *cmd, kinds *result)
{
    if (cmd->key >= 0)
        return idem_abandon(call, 1, "cannot tell");
    static const uint16_t list[] = { 65535 };
    static const char *const remark = "Zoë\n";
    static const chain last = { .endings = { NOTED } };
    *result = (kinds){ .small = -128,
                       .narrow = -4,
                       .wide = UINT64_MAX,
                       .rate = 0.1F,
                       .limit = -INFINITY,
                       .code = "EUR",
                       .id = { 1, 2 },
                       .blob = "\0\xff",
                       .size = 2,
                       .list = list,
                       .count = 1,
                       .remark = &remark,
                       .even = 14,
                       .first.next = &last,
                       .tag = ANSWERED,
                       .either.yes = true };
    return IDEM_OK;
}

int main(int argc, char **argv)
{
    idem_bus *bus;
    idem_reply reply = IDEM_REPLY_INIT;
    kinds result;
    const ask_kinds cmd = { argc > 1 ? (int)strtol(argv[1], NULL, 10) : -1 };
    REQUIRE(idem_bus_open(&bus, argc > 1 ? getenv("IDEM_STORE") : "memory:", NULL, NULL) ==
            IDEM_OK);
    idem_buffer json = { 0 };
    if (ask_kinds_dispatch(bus, &cmd, &result, &reply) == IDEM_OK &&
        idem_json_write_result(idem_command_ask_kinds.result_type, &result, &json, NULL) == IDEM_OK)
        fwrite(json.data, 1, json.size, stdout);
    else
        fputs(idem_status_name(reply.status), stdout);
    idem_buffer_free(&json);
    idem_reply_free(&reply);
    idem_bus_close(bus);
    return 0;
}
