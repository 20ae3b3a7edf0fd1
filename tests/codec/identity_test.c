#include "codec/identity.h"
#include "helpers.h"
#include "keyed.idem.h"

#define HEX(digest) hex((digest).bytes, sizeof(digest).bytes)

static idem_identity identity;

static idem_status identify(const char *name, const void *payload, const char *function_key)
{
    return idem_identify(idem_map_find(&keyed_map, name), payload, "shop", function_key, NULL,
                         &memory, &identity, &error);
}

#define IDENTIFY(type, ...) identify(#type, &(type){ __VA_ARGS__ }, NULL)

static const char *id_at(idem_address address)
{
    idem_digest id = idem_record_id(&address);
    return HEX(id);
}

static void expect_key(const char *name, idem_status status, idem_bytes key)
{
    cr_assert_eq(status, IDEM_OK, "%s", error.message);
    idem_address address = { IDEM_RECORD_OF_COMMAND, "shop", name, .keys = &key, .key_count = 1 };
    cr_expect_str_eq(HEX(identity.id), id_at(address), "%s", name);
}

#define EXPECT_KEY(key, type, ...) expect_key(#type, IDENTIFY(type, __VA_ARGS__), BYTES(key))

Test(identity, a_key_is_its_text_its_digits_or_its_bytes)
{
    EXPECT_KEY("abcd", by_string, "abcd", 5);
    EXPECT_KEY("abcd", by_text, { 'a', 'b', 'c', 'd' });
    EXPECT_KEY("a", by_text, "a\0x");
    EXPECT_KEY("0", by_int, 0);
    EXPECT_KEY("-9223372036854775808", by_int, INT64_MIN);
    EXPECT_KEY("-7", by_small, -7);
    EXPECT_KEY("18446744073709551615", by_unsigned, UINT64_MAX);
    EXPECT_KEY("\0\1\0\0", by_bytes, { 0, 1 });
    EXPECT_KEY("-3", by_bits, 7, -3);
    EXPECT_KEY("ab", by_header, 9, { 1, "abc", 2 });
    EXPECT_KEY("a\0b", by_blob, "a\0bc", 3);
}

Test(identity, parts_go_in_stored_name_order)
{
    cr_assert_eq(IDENTIFY(by_parts, .a = "1", .b = "2", .tenant = "t"), IDEM_OK);
    cr_expect_str_eq(HEX(identity.id),
                     id_at((idem_address){ IDEM_RECORD_OF_COMMAND, "shop", "by_parts", &BYTES("t"),
                                           1, (idem_bytes[]){ BYTES("1"), BYTES("2") }, 2 }));
}

Test(identity, no_part_of_an_address_runs_into_the_next)
{
    const idem_bytes split[] = { BYTES("a"), BYTES("bc"), BYTES("ab"), BYTES("c"), BYTES("abc") };
    const idem_address addresses[] = {
        { IDEM_RECORD_OF_COMMAND, "n", "m", NULL, 0, split, 2 },
        { IDEM_RECORD_OF_HTTP, "n", "m", NULL, 0, split, 2 },
        { IDEM_RECORD_OF_EVENT, "n", "m", NULL, 0, split, 2 },
        { IDEM_RECORD_OF_COMMAND, "", "nm", NULL, 0, split, 2 },
        { IDEM_RECORD_OF_COMMAND, "nm", "", NULL, 0, split, 2 },
        { IDEM_RECORD_OF_COMMAND, "n", "m", NULL, 0, split + 2, 2 },
        { IDEM_RECORD_OF_COMMAND, "n", "m", NULL, 0, split + 4, 1 },
        { IDEM_RECORD_OF_COMMAND, "n", "m", split, 1, split + 1, 1 },
        { IDEM_RECORD_OF_COMMAND, "n", "m", split, 2, NULL, 0 },
    };
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++)
        for (size_t j = 0; j < i; j++)
            cr_expect_str_neq(id_at(addresses[i]), id_at(addresses[j]));
}

Test(identity, a_missing_key_or_scope_is_refused)
{
    const idem_status statuses[] = {
        IDENTIFY(by_string, NULL, 1),     IDENTIFY(by_string, "", 1),
        IDENTIFY(by_text, "\0ab"),        IDENTIFY(by_bytes, { 0 }),
        IDENTIFY(by_blob, NULL, 0),       IDENTIFY(by_blob, NULL, 3),
        IDENTIFY(by_blob, "a", 0),        IDENTIFY(by_blob, "\0\0", 2),
        IDENTIFY(by_parts, "b", "", "t"), identify("by_function", &(by_function){ 0 }, ""),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        cr_expect_eq(statuses[i], IDEM_ERR_KEY_MISSING, "case %zu", i);
    cr_expect_eq(IDENTIFY(by_parts, "b", "a", NULL), IDEM_ERR_KEY_MISSING);
    CONTAINS(error.message, "scope field 'tenant' of 'by_parts'");
}

Test(identity, key_and_scope_each_have_the_limit_and_neither_is_quoted)
{
    char over[IDEM_KEY_MAX + 2] = "";
    memset(over, '#', IDEM_KEY_MAX + 1);
    const char *most = over + 1;
    cr_expect_eq(IDENTIFY(by_string, most, 0), IDEM_OK);
    cr_expect_eq(IDENTIFY(by_parts, most + 1, "a", most), IDEM_OK);
    cr_expect_eq(identify("by_function", &(by_function){ 0 }, most), IDEM_OK);

    cr_expect_eq(IDENTIFY(by_blob, "a", -1), IDEM_ERR_KEY_INVALID);
    cr_expect_eq(IDENTIFY(by_blob, over, IDEM_KEY_MAX + 1), IDEM_ERR_KEY_INVALID);
    cr_expect_eq(IDENTIFY(by_parts, most, "a", "t"), IDEM_ERR_KEY_INVALID);
    cr_expect_eq(IDENTIFY(by_parts, "b", "a", over), IDEM_ERR_KEY_INVALID);
    cr_expect_eq(identify("by_function", &(by_function){ 0 }, over), IDEM_ERR_KEY_INVALID);
    cr_expect_eq(IDENTIFY(by_string, over, 0), IDEM_ERR_KEY_INVALID);
    cr_expect_str_eq(error.message,
                     "the key of 'by_string' is longer than the limit of 4096 bytes");
}

Test(identity, a_flexible_array_counts_but_is_never_decoded_into)
{
    with_tail *command = idem_arena_alloc(&memory, sizeof *command + 2 * sizeof(int));
    command->n = 2;
    cr_assert_eq(identify("with_tail", command, NULL), IDEM_OK);
    idem_identity before = identity;
    command->tail[1] = 1;
    cr_assert_eq(identify("with_tail", command, NULL), IDEM_OK);
    cr_expect_str_eq(HEX(identity.id), HEX(before.id));
    cr_expect_str_neq(HEX(identity.fingerprint), HEX(before.fingerprint));

    const idem_type *type = idem_map_find(&keyed_map, "with_tail")->type;
    expect_refused(type, packed("{key:1 tail:[1]}"), "longer than its array");
    expect_refused(type, packed("{key:1 n:1}"), "longer than its array");
}

Test(identity, takes_no_memory)
{
    cr_assert_eq(IDENTIFY(by_parts, "b", "a", "t"), IDEM_OK);
    cr_expect_null(memory.blocks);
}

/* Stores hold these. A change here makes every retry across that upgrade run again, or fail. */
Test(golden, ids_and_fingerprints_of_commands)
{
    cr_assert_eq(IDENTIFY(by_string, "order-1", -500), IDEM_OK);
    cr_expect_str_eq(HEX(identity.id), "cba0ad5ad37e2bdf9a7a37edd6f907e1");
    cr_expect_str_eq(HEX(identity.fingerprint), "2cdc24f9360d30fff9f2bb515c6b4e8d");

    cr_assert_eq(identify("by_function", &(by_function){ 42, 1999, "EUR" }, "k-7"), IDEM_OK);
    cr_expect_str_eq(HEX(identity.id), "3153a9e2ac0c1755b87e182d8b8fad01");
    cr_expect_str_eq(HEX(identity.fingerprint), "9eea4f10adf2fefe4cf26a5806b4e311");

    idem_digest derived = idem_derived_digest(&identity.id, "charge");
    cr_expect_str_eq(HEX(derived), "d83050e5ac0911f1f8e92ae866c45966");
}

Test(golden, ids_of_requests_and_events)
{
    cr_expect_str_eq(id_at((idem_address){ IDEM_RECORD_OF_HTTP, NULL, "POST /pay", &BYTES("ann"), 1,
                                           &BYTES("k"), 1 }),
                     "883cc9a08b637474336a6f76db26b579");
    cr_expect_str_eq(
        id_at((idem_address){ IDEM_RECORD_OF_EVENT, "", "mailer", NULL, 0, &BYTES("e-1"), 1 }),
        "26f4adbafa67a20177a1db3a8d7af286");
}
