/* Other people's types, and char arrays, through a real bus. */
#include "foreign.idem.h"

#include "base/arena.h"
#include "codec/codec.h"
#include "codec/walk.h"
#include "support/check.h"

#include <msgpack.h>

static idem_arena memory;

static void open_bus(void)
{
    reopen_bus("memory:", (idem_bus_options){ 0 });
}

TestSuite(foreign, .init = open_bus);

int pack_order(msgpack_packer *packer, const Order *order)
{
    uint8_t bytes[256];
    REQUIRE(order__get_packed_size(order) <= sizeof bytes);
    return msgpack_pack_bin_with_body(packer, bytes, order__pack(order, bytes));
}

static void *take(void *arena, size_t size)
{
    return idem_arena_alloc(arena, size);
}

static void leave(void *arena, void *pointer)
{
    (void)arena;
    (void)pointer;
}

int unpack_order(const msgpack_object *object, Order *order, idem_arena *arena)
{
    const Order *const read =
        order__unpack(&(ProtobufCAllocator){ take, leave, arena }, object->via.bin.size,
                      (const void *)object->via.bin.ptr);
    if (read)
        *order = *read;
    return !read;
}

idem_status on_send_parcel(idem_call *call, const send_parcel *cmd, parcel *result)
{
    (void)call;
    *result = cmd->parcel;
    return IDEM_OK;
}

idem_status on_keys(idem_call *call, const by_foreign_keys *cmd, Order *result)
{
    (void)call;
    *result = cmd->order;
    return IDEM_OK;
}

idem_status on_text(idem_call *call, const by_text *cmd, parcel *result)
{
    (void)call;
    if (cmd->spoil)
        memcpy(result->name, "\x01\0\x02", 3);
    return IDEM_OK;
}

static void *with_tail(size_t offset, const char *tail, size_t size)
{
    char *const made = idem_arena_alloc(&memory, offset + size + sizeof(uint64_t));
    memcpy(made + offset, tail, size);
    return made;
}

static open_bytes *bytes_of(const char *text)
{
    open_bytes *const made = with_tail(offsetof(open_bytes, bytes), text, strlen(text));
    made->size = (uint16_t)strlen(text);
    return made;
}

static const char *text_in(const open_bytes *bytes)
{
    return text_of("%.*s", bytes->size, (const char *)bytes + offsetof(open_bytes, bytes));
}

static Order *order_for(const char *payee)
{
    static int64_t cents[] = { 5, 0, 7 };
    Order *const made = idem_arena_alloc(&memory, sizeof *made);
    order__init(made);
    made->payee = text_of("%s", payee);
    made->cents = cents;
    made->n_cents = 3;
    return made;
}

static send_parcel full_parcel(void)
{
    open_list *const list = idem_arena_alloc(&memory, sizeof *list + 2 * sizeof *list->entries);
    list->count = 2;
    list->entries[0] = (struct open_entry){ "short", bytes_of("x") };
    list->entries[1] = (struct open_entry){ "long", bytes_of("a longer value") };
    struct inotify_event *const event = with_tail(sizeof *event, "a.txt\0\0", 8);
    event->len = 8;
    return (send_parcel){
        .id = 1,
        .parcel = {
            .parts = { { with_tail(0, "a\0b", 3), 3 } },
            .payee = bytes_of("DE11-ada"),
            .list = list,
            .event = event,
            .order = order_for("ada"),
            .note = (xml_text)text_of("a note"),
            .code = "EUR",
            .raw = { "\0\1", "x\0y" },
            .guid = { 1, 2, 3 },
            .guard = idem_arena_alloc(&memory, 1),
        },
    };
}

Test(foreign, a_result_replays_whole)
{
    parcel got;
    const send_parcel first = full_parcel();
    const send_parcel retry = full_parcel();
    EXPECT_STATUS(IDEM_OK, send_parcel_dispatch(bus, &first, &got, &reply));
    EXPECT_STATUS(IDEM_OK, send_parcel_dispatch(bus, &retry, &got, &reply));
    CHECK(reply.replayed);
    CHECK(got.parts[0].iov_len == 3 && memcmp(got.parts[0].iov_base, "a\0b", 3) == 0);
    cr_assert_str_eq(text_in(got.payee), "DE11-ada");
    CHECK(got.list->count == 2);
    cr_assert_str_eq(text_in(got.list->entries[1].value), "a longer value");
    CHECK(got.event->len == 8 && strcmp(got.event->name, "a.txt") == 0);
    CHECK(protobuf_c_message_check(&got.order->base));
    CHECK(got.order->n_cents == 3 && got.order->cents[2] == 7);
    CHECK(strcmp((const char *)got.note, "a note") == 0);
    CHECK(memcmp(got.code, "EUR", 4) == 0);
    CHECK(memcmp(got.raw, first.parcel.raw, sizeof got.raw) == 0);
    CHECK(got.guid.high == 3);
    CHECK(!got.guard);
}

Test(foreign, a_change_at_the_far_end_of_any_value_is_another_payload)
{
    parcel got;
    const send_parcel first = full_parcel();
    EXPECT_STATUS(IDEM_OK, send_parcel_dispatch(bus, &first, &got, &reply));

    send_parcel others[8];
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        others[i] = full_parcel();
    others[0].parcel.parts[0].iov_base = with_tail(0, "a\0c", 3);
    others[1].parcel.payee = bytes_of("DE11-adb");
    others[2].parcel.list->entries[1].value = bytes_of("a longer valuf");
    others[3].parcel.event->name[7] = 1;
    others[4].parcel.order = order_for("adb");
    others[5].parcel.note[5] = 'f';
    others[6].parcel.raw[1][7] = 1;
    others[7].parcel.guid.high++;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        EXPECT_STATUS(IDEM_ERR_KEY_REUSED, send_parcel_dispatch(bus, &others[i], &got, &reply));
}

Test(foreign, a_flexible_array_gets_no_more_room_than_its_data)
{
    const idem_type *const type = idem_command_send_parcel.result_type;
    const idem_bytes lies[] = {
        BYTES("\x81\xa5payee\x81\xa4size\x40"),
        BYTES("\x81\xa5payee\x82\xa4size\x40\xa5"
              "bytes\xc4\x01x"),
        BYTES("\x81\xa5payee\x82\xa5"
              "bytes\xc4\x01x\xa5"
              "bytes\xc4\x03xyz"),
        BYTES("\x81\xa4list\x81\xa7"
              "entries\xdd\xff\xff\xff\xff"),
    };
    parcel got;
    for (size_t i = 0; i < sizeof lies / sizeof *lies; i++)
        EXPECT_STATUS(IDEM_ERR_UNREPLAYABLE,
                      idem_decode(type, lies[i], IDEM_UNKNOWN_SKIPPED, &got, &memory, &error));
}

static by_foreign_keys full_keys(void)
{
    return (by_foreign_keys){
        { with_tail(0, "a\0b", 3), 3 }, { { 1 } }, *order_for("ada"), "a\0b", { 1, 2, 3 },
    };
}

Test(foreign, all_of_a_foreign_key_counts)
{
    by_foreign_keys keys[6];
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        keys[i] = full_keys();
    keys[1].span.iov_base = with_tail(0, "a\0c", 3);
    keys[2].object.bytes[11] = 1;
    keys[3].order = *order_for("adb");
    keys[4].raw[7] = 1;
    keys[5].tenant.high++;

    Order got;
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
            EXPECT_STATUS(IDEM_OK, by_foreign_keys_dispatch(bus, &keys[i], &got, &reply));
            CHECK(reply.replayed == (round == 1));
            cr_assert_str_eq(got.payee, keys[i].order.payee);
        }
    }
    order__init(&keys[0].order);
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING, by_foreign_keys_dispatch(bus, &keys[0], &got, &reply));
}

Test(foreign, a_char_array_key_that_is_not_clean_text_is_refused)
{
    static const by_text binary[] = {
        { .id = "ab\0cd", .user = "u" },
        { .id = "\0\0\0\5", .user = "u" },
        { .id = "\5", .user = "u" },
        { .id = "\x9c\xe4q\xf1", .user = "u" },
    };
    parcel got;
    for (size_t i = 0; i < sizeof binary / sizeof *binary; i++) {
        EXPECT_STATUS(IDEM_ERR_KEY_INVALID, by_text_dispatch(bus, &binary[i], &got, &reply));
        SAYS("key field 'id'");
        SAYS("IDEM_BYTES");
    }
    EXPECT_STATUS(IDEM_OK,
                  by_text_dispatch(bus, &(by_text){ "caf\xc3\xa9", "u\0old", 0 }, &got, &reply));
    EXPECT_STATUS(IDEM_OK,
                  by_text_dispatch(bus, &(by_text){ "caf\xc3\xa9", "u\0\xff", 0 }, &got, &reply));
    CHECK(reply.replayed);
}

Test(foreign, a_control_character_is_found_anywhere_in_a_key_of_any_length)
{
    const idem_type type = { .kind = IDEM_KIND_TEXT, .size = 32 };
    for (size_t size = 1; size <= type.size; size++) {
        unsigned char key[32] = { 0 };
        const idem_bytes text = { memset(key, ' ', size), size };
        CHECK(!idem_is_binary_key(&type, text));
        for (size_t i = 0; i < size; key[i++] = '~') {
            key[i] = 0x1f;
            CHECK(idem_is_binary_key(&type, text));
            key[i] = 0x80;
            CHECK(idem_is_binary_key(&type, text));
        }
    }
}

Test(foreign, binary_data_in_a_char_array_value_is_refused)
{
    static const char binary[][16] = { "\1\0\2", "\0\0\0\7", "abcdefghi\x9c\1", "\xff\0x" };
    parcel got;
    send_parcel cmd = { .id = 1 };
    for (size_t i = 0; i < sizeof binary / sizeof *binary; i++) {
        memcpy(cmd.parcel.name, binary[i], sizeof binary[i]);
        EXPECT_STATUS(IDEM_ERR_ARGUMENT, send_parcel_dispatch(bus, &cmd, &got, &reply));
        SAYS("'parcel.name' of the command holds binary data");
    }

    const by_text spoilt = { "k", "u", 1 };
    EXPECT_STATUS(IDEM_ERR_UNREPLAYABLE, by_text_dispatch(bus, &spoilt, &got, &reply));
    SAYS("'name' of the result holds binary data");
    EXPECT_STATUS(IDEM_ERR_UNREPLAYABLE, by_text_dispatch(bus, &spoilt, &got, &reply));
    SAYS("'name' of the result holds binary data");
}

Test(foreign, text_keeps_its_fingerprint_whatever_follows_its_nul)
{
    static const char pairs[][2][16] = {
        { "ok", "ok\0ding" },
        { "", "\0ld text" },
        { "ok", "ok\0\xaa\1\xaa" },
        { "caf\xe9", "caf\xe9" },
        { "a\x1f"
          "b",
          "a\x1f"
          "b" },
    };
    parcel got;
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        send_parcel cmd = { .id = (int)i, .parcel.scratch = "\0\1" };
        for (int round = 0; round < 2; round++, cmd.parcel.scratch[1]++) {
            memcpy(cmd.parcel.name, pairs[i][round], sizeof cmd.parcel.name);
            EXPECT_STATUS(IDEM_OK, send_parcel_dispatch(bus, &cmd, &got, &reply));
            CHECK(reply.replayed == (round == 1));
        }
    }
}
