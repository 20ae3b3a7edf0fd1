/* The first byte picks a type and a mode. Whatever decodes must be a value that round-trips. */
#include "base/arena.h"
#include "codec/codec.h"
#include "codec/fingerprint.h"
#include "fuzz.h"
#include "samples.idem.h"

static idem_digest fingerprint(const idem_type *type, const void *value, idem_arena *memory)
{
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_COMMAND_PAYLOAD);
    REQUIRE(idem_hash_value(&hasher, type, value, (idem_bytes){ 0 }, memory, NULL) == IDEM_OK);
    return idem_hasher_finish(&hasher);
}

static void check_round_trip(const idem_type *type, const void *value, idem_arena *memory)
{
    idem_buffer first = { 0 };
    idem_buffer second = { 0 };
    idem_error error;
    /* An absent field is zero, which may be one level too deep, or not to a custom codec's taste.
     */
    if (idem_encode(type, value, &first, &error) != IDEM_OK) {
        REQUIRE(strstr(error.message, "nested") || strstr(error.message, "its pack function"));
    } else {
        void *copy = idem_arena_struct(memory, type->size);
        REQUIRE(idem_decode(type, idem_buffer_bytes(&first), IDEM_UNKNOWN_REFUSED, copy, memory,
                            NULL) == IDEM_OK);
        REQUIRE(idem_encode(type, copy, &second, NULL) == IDEM_OK);
        REQUIRE(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
        idem_digest prints[] = { fingerprint(type, value, memory),
                                 fingerprint(type, copy, memory) };
        REQUIRE(memcmp(&prints[0], &prints[1], sizeof *prints) == 0);
    }
    idem_buffer_free(&first);
    idem_buffer_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const idem_type *const types[] = {
        TYPE_IN(samples_map, everything), TYPE_IN(samples_map, book),
        TYPE_IN(samples_map, custom),     TYPE_IN(samples_map, broad),
        TYPE_IN(samples_map, formula),
    };
    const idem_type *type = types[data[0] / 2 % (sizeof types / sizeof *types)];
    idem_arena memory = { 0 };
    unsigned char *value = idem_arena_struct(&memory, type->size);
    idem_error error;
    idem_status status = idem_decode(type, (idem_bytes){ data + 1, size - 1 },
                                     (idem_unknown_fields)(data[0] % 2), value, &memory, &error);
    if (status == IDEM_OK) {
        check_round_trip(type, value, &memory);
    } else {
        REQUIRE(status == IDEM_ERR_UNREPLAYABLE && error.message[0]);
        REQUIRE(memcmp(value, idem_arena_struct(&memory, type->size), type->size) == 0);
    }
    idem_arena_free(&memory);
    return 0;
}
