#include "codec/details.h"

#include "base/error.h"
#include "codec/codec.h"
#include "codec/hasher.h"
#include "codec/reader.h"

#include <endian.h>

enum { MSGPACK_THREE = 0x93, MSGPACK_NIL = 0xc0, MSGPACK_STR_16 = 0xda };

static idem_status encode(const idem_type *type, const void *value, idem_bytes *encoded,
                          idem_arena *memory, idem_error *error)
{
    idem_buffer buffer = { .arena = memory };
    const idem_status status = idem_encode(type, value, &buffer, error);
    *encoded = idem_buffer_bytes(&buffer);
    return status;
}

idem_status idem_details_take(idem_details *details, const idem_command *command,
                              const void *payload, const char *function_key, idem_arena *memory,
                              idem_error *error)
{
    *details = (idem_details){ 0 };
    idem_status status = IDEM_OK;
    if (command->label_type)
        status = encode(command->label_type, payload, &details->labels, memory, error);
    if (status == IDEM_OK && (command->durable || command->recovery)) {
        status = encode(command->type, payload, &details->payload, memory, error);
        if (function_key)
            details->function_key =
                (idem_bytes){ (const unsigned char *)function_key, strlen(function_key) };
    }
    const size_t size = details->labels.size + details->payload.size;
    if (status == IDEM_OK && size > IDEM_RESULT_MAX)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the payload and labels that '%s' keeps in its record are %zu bytes, "
                              "and the limit is %d",
                              command->name, size, IDEM_RESULT_MAX);
    return status;
}

static void append_or_nil(idem_buffer *out, idem_bytes value)
{
    if (value.data)
        idem_buffer_append(out, value.data, value.size);
    else
        idem_buffer_append(out, &(const unsigned char){ MSGPACK_NIL }, 1);
}

idem_status idem_details_write(const idem_details *details, const idem_keyring *ring,
                               const idem_digest *id, idem_buffer *out, idem_error *error)
{
    static const unsigned char start[] = { [IDEM_DETAILS_HEAD_SIZE] = MSGPACK_THREE };
    const size_t key_size = details->function_key.size;
    const unsigned char key_start[] = { MSGPACK_STR_16, (unsigned char)(key_size >> 8),
                                        (unsigned char)key_size };
    idem_buffer_append(out, start, sizeof start);
    append_or_nil(out, details->labels);
    idem_buffer_append(out, key_start, details->function_key.data ? sizeof key_start : 0);
    append_or_nil(out, details->function_key);
    append_or_nil(out, details->payload);
    if (out->failed)
        return idem_error_no_memory(error);
    if (ring->count == 0)
        return IDEM_OK;

    idem_bytes body = { out->data + IDEM_DETAILS_HEAD_SIZE, out->size - IDEM_DETAILS_HEAD_SIZE };
    const idem_status status =
        idem_seal(ring, (idem_seal_place){ id, IDEM_SEALED_DETAILS }, &body, out->arena, error);
    if (status != IDEM_OK)
        return status;
    out->size = IDEM_DETAILS_HEAD_SIZE;
    idem_buffer_append(out, body.data, body.size);
    return out->failed ? idem_error_no_memory(error) : IDEM_OK;
}

static bool read_map_or_nil(idem_reader *reader, idem_bytes *map)
{
    const idem_reader start = *reader;
    if (!idem_read_past(reader, 2 * IDEM_DEPTH_MAX))
        return false;
    if (*start.next != MSGPACK_NIL)
        *map = (idem_bytes){ start.next, start.left - reader->left };
    return true;
}

idem_status idem_details_read(idem_details *details, const idem_keyring *ring,
                              const idem_digest *id, const idem_record *record, idem_arena *memory,
                              idem_error *error)
{
    *details = (idem_details){ 0 };
    if (record->outcome.size <= IDEM_DETAILS_HEAD_SIZE)
        return IDEM_OK;
    idem_bytes body = { record->outcome.data + IDEM_DETAILS_HEAD_SIZE,
                        record->outcome.size - IDEM_DETAILS_HEAD_SIZE };
    const idem_status status =
        idem_unseal(ring, (idem_seal_place){ id, IDEM_SEALED_DETAILS }, &body, memory, error);
    if (status != IDEM_OK)
        return status;

    idem_reader reader = { body.data, body.size };
    idem_token whole, key;
    if (!idem_read_token(&reader, &whole) || whole.kind != IDEM_TOKEN_ARRAY || whole.size != 3 ||
        !read_map_or_nil(&reader, &details->labels) || !idem_read_token(&reader, &key) ||
        (key.kind != IDEM_TOKEN_STR && key.kind != IDEM_TOKEN_NIL) ||
        !read_map_or_nil(&reader, &details->payload) || reader.left > 0) {
        *details = (idem_details){ 0 };
        return idem_error_set(error, IDEM_ERR_STORE, "the record's details are corrupt");
    }
    if (key.kind == IDEM_TOKEN_STR)
        details->function_key = (idem_bytes){ key.data, key.size };
    return IDEM_OK;
}

uint32_t idem_name_space_digest(const char *name_space)
{
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_NAME_SPACE);
    idem_hash_text(&hasher, name_space);
    const idem_digest digest = idem_hasher_finish(&hasher);
    uint32_t first;
    memcpy(&first, digest.bytes, sizeof first);
    return be32toh(first);
}
