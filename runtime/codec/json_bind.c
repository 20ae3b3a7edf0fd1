/* JSON into a value: it is translated to msgpack, and the decoder applies its rules to that. */
#include "base/arena.h"
#include "base/error.h"
#include "codec/json.h"
#include "codec/json_pack.h"

/* Since {} may stand for a large struct, lists and optionals get memory by the JSON's size. */
enum { FREE_REACH = 4 << 20, REACH_PER_BYTE = 32 };

enum { SCRATCH_SEED_SIZE = 2048 };

static idem_status read_json(idem_json_packing packing, const idem_type *type, idem_bytes json,
                             idem_arena *memory, void **value, idem_error *error)
{
    alignas(max_align_t) unsigned char seed[SCRATCH_SEED_SIZE];
    idem_arena scratch = idem_arena_seeded(seed, sizeof seed);
    idem_decoder decoder;
    packing.scratch = &scratch;
    packing.walk = &decoder.walk;
    *value = NULL;
    bool read = idem_json_pack(&packing, type, json);
    if (read) {
        /* Behind a pointer, the decoder finds the memory, also for a flexible array. */
        const idem_type pointer = { .kind = IDEM_KIND_OPTIONAL,
                                    .element = type,
                                    .length = IDEM_FLEXIBLE };
        idem_decoder_start(&decoder, packing.source, packing.packed, memory);
        if (json.size < IDEM_REACH_MAX / REACH_PER_BYTE)
            decoder.reach_max = type->size + FREE_REACH + REACH_PER_BYTE * json.size;
        read = idem_decode_value(&decoder, &pointer, (unsigned char *)value);
    }
    idem_arena_free(&scratch);
    if (read)
        return IDEM_OK;
    *value = NULL;
    return idem_walk_report(&decoder.walk, IDEM_ERR_ARGUMENT,
                            packing.source == IDEM_FROM_REQUEST ? "the body" : "the result", error);
}

idem_status idem_json_bind(const idem_command *command, const idem_field *const *withheld,
                           size_t withheld_count, idem_bytes body, idem_arena *memory,
                           void **payload, idem_error *error)
{
    const idem_json_packing packing = { .source = IDEM_FROM_REQUEST,
                                        .withheld = { { command->keys, command->key_count },
                                                      { command->scopes, command->scope_count },
                                                      { withheld, withheld_count } } };
    return read_json(packing, command->type, body, memory, payload, error);
}

idem_status idem_json_read_result(const idem_type *type, idem_bytes text, idem_arena *memory,
                                  void **result, idem_error *error)
{
    return read_json((idem_json_packing){ .source = IDEM_FROM_OPERATOR }, type, text, memory,
                     result, error);
}

idem_status idem_json_decode_untyped(const idem_type *type, idem_bytes stored, void *result,
                                     idem_arena *memory, idem_error *error)
{
    idem_reader whole = { stored.data, stored.size };
    if (idem_read_past(&whole, IDEM_DEPTH_MAX) && whole.left == 0) {
        idem_walk walk;
        idem_json_packing packing = { .source = IDEM_FROM_STORE, .scratch = memory, .walk = &walk };
        idem_buffer json = { .arena = memory };
        idem_json_write_untyped(stored, &json);
        memset(result, 0, type->size);
        if (json.failed)
            return idem_error_no_memory(error);
        if (!idem_json_pack(&packing, type, idem_buffer_bytes(&json)))
            return idem_walk_report(&walk, IDEM_ERR_UNREPLAYABLE, "the stored result", error);
        stored = packing.packed;
    }
    return idem_decode(type, stored, IDEM_UNKNOWN_SKIPPED, result, memory, error);
}

idem_status idem_json_set_field(const idem_field *field, void *payload, idem_bytes text,
                                const char *whole, idem_arena *memory, idem_error *error)
{
    unsigned char *holder = payload;
    while (field->type->kind == IDEM_KIND_STRUCT) {
        holder += field->offset;
        field = &field->type->fields[field->type->fields[0].is_count];
    }
    idem_decoder decoder;
    idem_json_packing packing = { .scratch = memory, .walk = &decoder.walk };
    if (idem_json_pack_text(&packing, field, text)) {
        idem_decoder_start(&decoder, IDEM_FROM_REQUEST, packing.packed, memory);
        if (idem_decode_field(&decoder, field, holder))
            return IDEM_OK;
    }
    return idem_walk_report(&decoder.walk, IDEM_ERR_ARGUMENT, whole, error);
}
