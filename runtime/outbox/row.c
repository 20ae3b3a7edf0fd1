/*
 * The bytes are the msgpack [topic, key, value, name, value, name, value...], all bin or nil. They
 * are sealed whole.
 */
#include "outbox/row.h"

#include "base/buffer.h"
#include "base/error.h"
#include "bus/token.h"
#include "codec/hasher.h"
#include "codec/walk.h"

#include <endian.h>
#include <msgpack.h>

enum { PARTS_BEFORE_HEADERS = 3 };

idem_digest idem_row_id(const idem_outbox_row *row)
{
    const uint64_t halves[] = { htobe64((uint64_t)row->key), htobe64((uint64_t)row->token) };
    idem_digest id;
    memcpy(&id, halves, sizeof id);
    return id;
}

int64_t idem_row_id_key(const idem_digest *id)
{
    uint64_t half;
    memcpy(&half, id, sizeof half);
    return (int64_t)be64toh(half);
}

/* A message without a key shares its own with no other. */
static int64_t key_of(const idem_message *message, const idem_engine *engine, int64_t token)
{
    if (!message->key.data)
        return (int64_t)((uint64_t)token >> 2) + 1;
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_OUTBOX_KEY);
    idem_hash_text(&hasher, engine->options.name_space);
    idem_hash_text(&hasher, message->topic);
    idem_hash_bytes(&hasher, message->key.data, message->key.size);
    const idem_digest digest = idem_hasher_finish(&hasher);
    return (int64_t)((uint64_t)idem_row_id_key(&digest) >> 2) + 1;
}

static bool pack_part(idem_buffer *out, idem_bytes part)
{
    msgpack_packer packer = { out, idem_append_packed };
    if (part.size > IDEM_RESULT_MAX)
        return false;
    if (part.data)
        msgpack_pack_bin(&packer, part.size);
    else
        msgpack_pack_nil(&packer);
    idem_buffer_append(out, part.data, part.size);
    return out->size <= IDEM_RESULT_MAX;
}

idem_status idem_row_pack(idem_outbox_row *row, const idem_message *message,
                          const idem_engine *engine, idem_arena *memory, idem_error *error)
{
    idem_buffer out = { .arena = memory };
    msgpack_pack_array(&(msgpack_packer){ &out, idem_append_packed },
                       PARTS_BEFORE_HEADERS + 2 * message->header_count);
    bool fits = pack_part(&out, idem_text(message->topic)) && pack_part(&out, message->key) &&
                pack_part(&out, message->value);
    for (size_t i = 0; fits && i < message->header_count; i++)
        fits = pack_part(&out, idem_text(message->headers[i].name)) &&
               pack_part(&out, message->headers[i].value);
    if (!fits)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "with its key and headers, it is over the limit of %d bytes",
                              IDEM_RESULT_MAX);
    if (out.failed)
        return idem_error_no_memory(error);

    const int64_t token = (int64_t)idem_token_new();
    if (token == 0)
        return idem_error_set(error, IDEM_ERR_FAILED, "the system gives no random numbers");
    *row = (idem_outbox_row){ .name_space = engine->name_space_digest,
                              .key = key_of(message, engine, token),
                              .token = token,
                              .message = idem_buffer_bytes(&out) };
    const idem_digest id = idem_row_id(row);
    return idem_seal(&engine->keyring, (idem_seal_place){ &id, IDEM_SEALED_EVENT }, &row->message,
                     memory, error);
}

/* Each part is copied, so that a NUL follows it. `*space` has as much room as the input. */
static bool unpack_part(idem_reader *reader, unsigned char **space, idem_bytes *part)
{
    idem_token token;
    *part = (idem_bytes){ 0 };
    if (!idem_read_token(reader, &token))
        return false;
    if (token.kind != IDEM_TOKEN_BIN)
        return token.kind == IDEM_TOKEN_NIL;
    *part = (idem_bytes){ memcpy(*space, token.data, token.size), token.size };
    (*space)[token.size] = '\0';
    *space += token.size + 1;
    return true;
}

static bool unpack_text(idem_reader *reader, unsigned char **space, const char **text)
{
    idem_bytes part;
    const bool read = unpack_part(reader, space, &part);
    *text = (const char *)part.data;
    return read && part.data;
}

idem_status idem_row_unpack(idem_message *message, const idem_outbox_row *row,
                            const idem_engine *engine, idem_arena *memory, idem_error *error)
{
    const idem_digest id = idem_row_id(row);
    idem_bytes bytes = row->message;
    const idem_status status = idem_unseal(
        &engine->keyring, (idem_seal_place){ &id, IDEM_SEALED_EVENT }, &bytes, memory, error);
    if (status != IDEM_OK)
        return status;

    idem_reader reader = { bytes.data, bytes.size };
    idem_token array;
    bool sound = idem_read_token(&reader, &array) && array.kind == IDEM_TOKEN_ARRAY &&
                 array.size >= PARTS_BEFORE_HEADERS;
    const size_t count = sound ? (array.size - PARTS_BEFORE_HEADERS) / 2 : 0;
    idem_header *const headers = idem_arena_take(memory, count * sizeof *headers);
    unsigned char *space = idem_arena_take(memory, bytes.size);
    if (!headers || !space)
        return idem_error_no_memory(error);
    *message = (idem_message){
        .partition = -1, .offset = -1, .timestamp_ms = -1, .headers = headers, .header_count = count
    };
    sound = sound && unpack_text(&reader, &space, &message->topic) &&
            unpack_part(&reader, &space, &message->key) &&
            unpack_part(&reader, &space, &message->value);
    for (size_t i = 0; sound && i < count; i++)
        sound = unpack_text(&reader, &space, &headers[i].name) &&
                unpack_part(&reader, &space, &headers[i].value);
    return sound && reader.left == 0
               ? IDEM_OK
               : idem_error_set(error, IDEM_ERR_STORE, "its row in the outbox is corrupt");
}
