/* Stored records outlive a deploy, so none of these vectors may change. */
#include "fixture.h"

TestSuite(redis_layout, .fini = close_store);

#define IDENTITY \
    "\x00\x00\x00\x02" \
    "\x01\x23\x45\x67\x89\xab\xcd\xef" \
    "fingerprint-0123"

static const char done[] = "\x01"
                           "D" IDENTITY "\x91\x00";
static const char pending[] = "\x01"
                              "P" IDENTITY "\0\0\0\0\x05\x26\x5c\x00"
                              "\0\0\0\0\x05\x26\xd5\x18"
                              "charge\0";

static idem_record sample(idem_record_state state)
{
    idem_record record = {
        .format = IDEM_RECORD_FORMAT,
        .state = state,
        .attempt = 2,
        .owner = 0x0123456789abcdef,
        .claimed_at_ms = 4000,
        .lease_until_ms = 35000,
        .expires_at_ms = 86435000,
        .name = "charge",
    };
    if (state == IDEM_RECORD_DONE)
        record.outcome = BYTES("\x91\x00");
    memcpy(&record.fingerprint, "fingerprint-0123", sizeof record.fingerprint);
    return record;
}

static void assert_written_as(idem_record record, idem_bytes expected)
{
    redis_value value;
    idem_redis_value_write(&value, &record);
    cr_assert_eq(value.head_size + value.tail.size, expected.size);
    cr_assert_arr_eq(value.head, expected.data, value.head_size);
    cr_assert_arr_eq(value.tail.data, expected.data + value.head_size, value.tail.size);
}

Test(redis_layout, keys)
{
    const idem_digest id = { { 0xfb, 0xff, 0xfe, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 0xff } };
    redis_key key;
    idem_redis_key_write(&key, "idem:", &id);
    cr_assert_str_eq(text_of("%.*s", (int)key.size, key.text), "idem:-__-AwQFBgcICQoLDA0O_w");

    idem_digest read;
    cr_assert(idem_redis_key_read("idem:", BYTES("idem:-__-AwQFBgcICQoLDA0O_w"), &read));
    cr_assert_arr_eq(&read, &id, sizeof id);
    cr_assert_not(idem_redis_key_read("idem:", BYTES("idem:-__-AwQFBgcICQoLDA0O_x"), &read));
    cr_assert_not(idem_redis_key_read("idem:", BYTES("idem:+__-AwQFBgcICQoLDA0O_w"), &read));
    cr_assert_not(idem_redis_key_read("idem:", BYTES("item:-__-AwQFBgcICQoLDA0O_w"), &read));

    /* The check value in Redis's cluster specification. */
    cr_assert_eq(idem_redis_key_slot(&(redis_key){ "123456789", 9 }), 0x31c3);
}

Test(redis_layout, values)
{
    assert_written_as(sample(IDEM_RECORD_DONE), BYTES(done));
    assert_written_as(sample(IDEM_RECORD_PENDING), BYTES(pending));
    char abandoned[sizeof pending];
    memcpy(abandoned, pending, sizeof pending);
    abandoned[1] = 'A';
    assert_written_as(sample(IDEM_RECORD_ABANDONED), BYTES(abandoned));

    idem_record record;
    cr_assert_null(idem_redis_value_read(&record, BYTES(done), 5, 0));
    assert_written_as(record, BYTES(done));
    cr_assert_null(idem_redis_value_read(&record, BYTES("\x01U" IDENTITY "\x91\x00"), 5, 0));
    assert_written_as(record, BYTES(done));
    cr_assert_null(idem_redis_value_read(&record, BYTES(pending), 86425000, 10000));
    assert_written_as(record, BYTES(pending));
    cr_assert_eq(record.claimed_at_ms, 4000);
    cr_assert_eq(record.lease_until_ms, 35000);
}

Test(redis_layout, details_follow_the_name_under_a_format_of_their_own)
{
    char value[sizeof pending + 2];
    memcpy(mempcpy(value, pending, sizeof pending - 1), "a\0b", 3);
    const idem_bytes bytes = { (const unsigned char *)value, sizeof value };
    idem_record record;
    cr_assert(idem_redis_value_read(&record, bytes, 86425000, 10000));
    value[0] = 2;
    cr_assert_null(idem_redis_value_read(&record, bytes, 86425000, 10000));
    cr_assert_str_eq(record.name, "charge");
    redis_value again;
    idem_redis_value_write(&again, &record);
    cr_assert_arr_eq(again.head, value, again.head_size);
    CHECK(again.details.size == 3 && memcmp(again.details.data, "a\0b", 3) == 0);
}

Test(redis_layout, a_damaged_value_is_never_a_record)
{
    idem_record record;
    for (size_t size = 0; size < sizeof pending - 1; size++)
        cr_assert(idem_redis_value_read(
            &record, (idem_bytes){ (const unsigned char *)pending, size }, 1, 0));

    static const size_t damage[][2] = { { 0, 2 },  { 1, 'X' },   { 1, 0 }, { 5, 0 },
                                        { 30, 1 }, { 38, 0xff }, { 47, 0 } };
    for (size_t i = 0; i < sizeof damage / sizeof *damage; i++) {
        char value[sizeof pending];
        memcpy(value, pending, sizeof pending);
        value[damage[i][0]] = (char)damage[i][1];
        cr_assert(idem_redis_value_read(&record, BYTES(value), 1, 0), "byte %zu", damage[i][0]);
    }
}
