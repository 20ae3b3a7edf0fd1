/* The generated tables and calls at work.
 */
#include "keys.idem.h"
#include "system.idem.h"
#include "types.idem.h"
#include "unions.idem.h"

#include "base/arena.h"
#include "codec/codec.h"

#include <idem/records.h>

#include <criterion/criterion.h>
#include <limits.h>
#include <string.h>

static int runs;
static idem_bus *bus;
static idem_reply reply = IDEM_REPLY_INIT;
static idem_arena scratch;

#define COUNTING_HANDLER(name, type) \
    idem_status name(idem_call *call, const type *cmd) \
    { \
        (void)call; \
        (void)cmd; \
        runs++; \
        return IDEM_OK; \
    }
COUNTING_HANDLER(on_order, order)
COUNTING_HANDLER(on_open_door, open_door)
COUNTING_HANDLER(on_close_door, close_door)
COUNTING_HANDLER(on_sample, sample)
COUNTING_HANDLER(on_pay, pay)
COUNTING_HANDLER(on_inspect, inspect)

idem_status on_nested(idem_call *call, const struct nested *cmd, receipt *result)
{
    (void)call;
    runs++;
    result->echoed = cmd->meta;
    return IDEM_OK;
}

idem_status on_keyless(idem_call *call, const keyless *cmd, receipt *result)
{
    (void)call;
    (void)cmd;
    result->echoed.id_size = (size_t)++runs;
    return IDEM_OK;
}

idem_status on_store_all(idem_call *call, const store_all *cmd, pointers *result)
{
    (void)call;
    *result = cmd->pointers;
    return IDEM_OK;
}

struct opaque {
    uint64_t secret;
};

int pack_opaque(msgpack_packer *packer, opaque *const *value)
{
    return msgpack_pack_uint64(packer, (*value)->secret);
}

int unpack_opaque(const msgpack_object *object, opaque **value, idem_arena *memory)
{
    *value = idem_arena_alloc(memory, sizeof **value);
    (*value)->secret = object->via.u64;
    return 0;
}

int pack_uuid(msgpack_packer *packer, const uuid *value)
{
    return msgpack_pack_bin_with_body(packer, *value, sizeof *value);
}

int unpack_uuid(const msgpack_object *object, uuid *value, idem_arena *memory)
{
    (void)memory;
    memcpy(*value, object->via.bin.ptr, sizeof *value);
    return 0;
}

static void open_bus(void)
{
    cr_assert_eq(idem_bus_open(&bus, "memory:", NULL, NULL), IDEM_OK);
}

static void close_bus(void)
{
    idem_arena_free(&scratch);
    idem_reply_free(&reply);
    idem_bus_close(bus);
}

TestSuite(tables, .init = open_bus, .fini = close_bus);

static void round_trip(const idem_command *command, const void *value, void *copy)
{
    idem_buffer packed = { .arena = &scratch };
    idem_error error;
    cr_assert_eq(idem_encode(command->type, value, &packed, &error), IDEM_OK, "%s", error.message);
    cr_assert_eq(idem_decode(command->type, idem_buffer_bytes(&packed), IDEM_UNKNOWN_REFUSED, copy,
                             &scratch, &error),
                 IDEM_OK, "%s", error.message);
}

Test(tables, numbers_and_bit_fields_keep_their_values)
{
    const store_all value = {
        .scalars = { true, '\xe9', -128, 255, -3, ULONG_MAX, 0.5F, 1e300, BLUE, BELOW, 7, 8 },
        .wire = { 1, UINT64_MAX, { .ready = 1, .level = -16, .urgent = true, .wide = 1ULL << 39 } },
        .renamed = 9,
        .spare = 1,
    };
    store_all copy;
    round_trip(&idem_command_store_all, &value, &copy);
    const scalars *const got = &copy.scalars;
    cr_assert(got->yes && got->letter == '\xe9' && got->tiny == -128 && got->byte == 255);
    cr_assert(got->small == -3 && got->big == ULONG_MAX && got->ratio == 0.5F &&
              got->precise == 1e300);
    cr_assert(got->colour == BLUE && got->slope == BELOW && got->fixed == 7 && got->shared == 8);
    cr_assert(copy.wire.serial == UINT64_MAX && copy.wire.flags.ready && copy.wire.flags.urgent);
    cr_assert(copy.wire.flags.level == -16 && copy.wire.flags.wide == 1ULL << 39);
    cr_assert(copy.renamed == 9 && copy.spare == 0);
}

Test(tables, arrays_keep_what_their_counts_cover)
{
    line item = { "pen", 150 };
    const store_all value = { .arrays = { "eight ch",
                                          { 0, 1, 0, 2 },
                                          { { 1 }, { 4, 5, 6 } },
                                          { "a", "b" },
                                          { NULL, "c" },
                                          { NULL, &item },
                                          { item, item, item },
                                          "\0xy",
                                          2 } };
    store_all copy;
    round_trip(&idem_command_store_all, &value, &copy);
    const arrays *const got = &copy.arrays;
    cr_assert(memcmp(got->text, "eight ch", 8) == 0 && got->bytes[3] == 2 && got->grid[1][2] == 6);
    cr_assert(got->words[1][0] == 'b' && !got->names[0] && got->names[1][0] == 'c');
    cr_assert(!got->slots[0] && got->slots[1]->price == 150);
    cr_assert(got->first[1].price == 150 && got->first[2].price == 0);
    cr_assert(memcmp(got->raw, "\0x\0", 4) == 0);
}

Test(tables, a_replay_gives_everything_behind_pointers)
{
    struct node last = { 2, NULL };
    const store_all cmd = {
        .pointers = { .lines = (line[]){ { "a", 1 }, { "b", 2 } },
                      .line_count = 2,
                      .tags = (const char *[]){ "new" },
                      .tag_count = 1,
                      .body = "x\0y",
                      .copy = (char[]){ 1, 2, 3 },
                      .body_size = 3,
                      .discount = &(money){ 0 },
                      .list = { 1, &last } },
    };
    pointers got;
    cr_assert_eq(store_all_dispatch(bus, &cmd, &got, &reply), IDEM_OK, "%s", reply.error.message);
    cr_assert_eq(store_all_dispatch(bus, &cmd, &got, &reply), IDEM_OK);
    cr_assert(reply.replayed && got.line_count == 2 && got.lines[1].sku[0] == 'b');
    cr_assert_str_eq(got.tags[0], "new");
    cr_assert(got.body[2] == 'y' && ((char *)got.copy)[2] == 3 && *got.discount == 0 &&
              !got.unnamed);
    cr_assert(got.list.next->value == 2 && !got.list.next->next);
}

Test(tables, unions_keep_their_live_member_and_codecs_run)
{
    pay value = { .method = DEBIT_CARD,
                  .from.number = "4242",
                  .refund_to = &(account){ "5555" },
                  .size = LARGE,
                  .notes = (int[]){ 5, 50 },
                  .note_count = 2,
                  .extra = &(opaque){ 42 },
                  .trace = { [15] = 9 } };
    pay copy;
    round_trip(&idem_command_pay, &value, &copy);
    cr_assert_str_eq(copy.from.number, "4242");
    cr_assert_str_eq(copy.refund_to->number, "5555");
    cr_assert(copy.notes[1] == 50 && copy.extra->secret == 42 && copy.trace[15] == 9);

    value.method = CASH;
    value.size = 'S';
    value.coins = 3;
    round_trip(&idem_command_pay, &value, &copy);
    cr_assert(copy.from.number[0] == 0 && copy.coins == 3 && copy.note_count == 0);
}

Test(tables, system_types_keep_their_values)
{
    inspect value = { .host = IN6ADDR_LOOPBACK_INIT, .moment = { 1, 2 } };
    cr_assert(stat("/", &value.file) == 0 && gmtime_r(&(time_t){ 86400 }, &value.date));
    value.v4 = (struct sockaddr_in){ AF_INET, 80, { 7 }, { 1 } };
    value.v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_addr = value.host };
    memcpy(&value.peer, &value.v6, sizeof value.v6);
    inspect copy;
    round_trip(&idem_command_inspect, &value, &copy);
    cr_assert(copy.file.st_ino == value.file.st_ino && copy.file.st_mtime == value.file.st_mtime);
    cr_assert(copy.date.tm_mday == 2 && copy.moment.tv_nsec == 2);
    cr_assert(copy.v4.sin_addr.s_addr == 7 && copy.v4.sin_zero[0] == 0);
    cr_assert(copy.v6.sin6_addr.s6_addr[15] == 1);
    cr_assert(memcmp(&copy.peer, &value.v6, sizeof value.v6) == 0);
}

Test(tables, each_nested_or_anonymous_key_and_scope_tells_commands_apart)
{
    const unsigned char id[] = { 1, 2 };
    const struct nested commands[] = {
        { { 7, id, 2 }, { "a" } }, { { 8, id, 2 }, { "a" } }, { { 7, id, 1 }, { "a" } },
        { { 7, id, 2 }, { "b" } }, { { 7, id, 2 }, { "a" } },
    };
    receipt result;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        cr_assert_eq(nested_dispatch(bus, &commands[i], &result, &reply), IDEM_OK);
    cr_assert(runs == 4 && reply.replayed);
    cr_assert(result.echoed.tenant == 7 && result.echoed.id[1] == 2, "a result keeps key fields");
}

Test(tables, a_flexible_array_is_part_of_the_payload)
{
    sample *const cmd = idem_arena_alloc(&scratch, sizeof *cmd + 2 * sizeof(int));
    cmd->count = 2;
    cr_assert_eq(sample_dispatch(bus, cmd, &reply), IDEM_OK);
    cmd->values[1] = 1;
    cr_assert_eq(sample_dispatch(bus, cmd, &reply), IDEM_ERR_KEY_REUSED);
}

static void count_callback(void *context, idem_reply *answer)
{
    *(int *)context += answer->replayed;
}

Test(tables, each_typed_call_reaches_its_command)
{
    const open_door doors[2] = { { { 1 } }, { { 2 } } };
    idem_reply replies[2] = { IDEM_REPLY_INIT, IDEM_REPLY_INIT };
    cr_assert_eq(open_door_dispatch_many(bus, doors, 2, replies), IDEM_OK);
    idem_reply_free(&replies[0]);
    idem_reply_free(&replies[1]);

    idem_loop *loop;
    int replays = 0;
    cr_assert_eq(idem_loop_open(&loop, bus, NULL, NULL), IDEM_OK);
    cr_assert_eq(open_door_submit(loop, &doors[1], &reply, count_callback, &replays), IDEM_OK);
    idem_loop_close(loop);
    cr_assert(runs == 2 && replays == 1);

    cr_assert_eq(open_door_resolve(bus, &doors[0], &reply), IDEM_ERR_NOT_ABANDONED);
    cr_assert_eq(open_door_forget(bus, &doors[0], &reply), IDEM_ERR_NOT_ABANDONED);
    cr_assert_eq(idem_record_forget(bus, &reply.id, true, NULL), IDEM_OK);
    cr_assert_eq(open_door_dispatch(bus, &doors[0], &reply), IDEM_OK);
    receipt result;
    cr_assert_eq(keyless_dispatch(bus, &(keyless){ 0 }, &result, &reply), IDEM_OK);
    cr_assert_eq(result.echoed.id_size, 4);
}

Test(tables, the_map_holds_each_command_with_its_annotations)
{
    cr_assert_eq(keys_map.command_count, 6);
    cr_assert_eq(idem_map_find(&keys_map, "orders/é"), &idem_command_order);
    cr_assert(idem_command_order.transactional && !idem_command_order.rerun);
    cr_assert(idem_command_nested.rerun && idem_command_nested.ttl_s == 604800);
    cr_assert_str_eq(idem_command_nested.scopes[0]->name, "meta.org");
    cr_assert_eq(idem_command_close_door.ttl_s, 120);
}
