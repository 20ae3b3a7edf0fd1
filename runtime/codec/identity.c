#include "codec/identity.h"

#include "base/error.h"
#include "base/hex.h"
#include "codec/fingerprint.h"
#include "codec/walk.h"

static void start_id(idem_hasher *hasher, idem_record_kind kind, const char *name_space,
                     const char *name)
{
    idem_hasher_start(hasher, (idem_hash_domain)kind);
    idem_hash_text(hasher, name_space);
    idem_hash_text(hasher, name);
}

static void hash_parts(idem_hasher *hasher, const idem_bytes *parts, size_t count)
{
    idem_hash_number(hasher, count);
    for (size_t i = 0; i < count; i++)
        idem_hash_bytes(hasher, parts[i].data, parts[i].size);
}

idem_digest idem_record_id(const idem_address *address)
{
    idem_hasher hasher;
    start_id(&hasher, address->kind, address->name_space, address->name);
    hash_parts(&hasher, address->scopes, address->scope_count);
    hash_parts(&hasher, address->keys, address->key_count);
    return idem_hasher_finish(&hasher);
}

typedef struct digits {
    unsigned char text[sizeof "-9223372036854775808"];
} digits;

static idem_bytes decimal(idem_integer integer, digits *space)
{
    size_t start = sizeof space->text;
    uint64_t rest = integer.negative ? -integer.bits : integer.bits;
    do
        space->text[--start] = (unsigned char)('0' + rest % 10);
    while (rest /= 10);
    if (integer.negative)
        space->text[--start] = '-';
    return (idem_bytes){ space->text + start, sizeof space->text - start };
}

/* Reads no more of an overlong key than shows it to be so. */
static idem_bytes key_text(const char *text)
{
    return (idem_bytes){ (const unsigned char *)text, text ? strnlen(text, IDEM_KEY_MAX + 1) : 0 };
}

/* A key or scope field as bytes; empty if it is missing. */
static idem_bytes part_of(const idem_type *type, const unsigned char *at,
                          const idem_siblings *siblings, digits *space)
{
    const idem_bytes missing = { NULL, 0 };
    switch (type->kind) {
    case IDEM_KIND_INT:
    case IDEM_KIND_UINT:
        return decimal(idem_integer_of(type, idem_load_integer(type, at)), space);
    case IDEM_KIND_STRING:
        return key_text((const char *)idem_load_pointer(at));
    case IDEM_KIND_TEXT:
    case IDEM_KIND_BYTES:
    case IDEM_KIND_BLOB: {
        const idem_bytes part = idem_items(type, at, siblings);
        for (size_t i = 0; i < part.size; i++)
            if (part.data[i] != 0 || i == IDEM_KEY_MAX)
                return part;
        return missing;
    }
    default: /* idem-gen refuses the other types */
        return missing;
    }
}

static idem_status too_long(const idem_command *command, const char *role, idem_error *error)
{
    return idem_error_set(error, IDEM_ERR_KEY_INVALID,
                          "the %s of '%s' is longer than the limit of %d bytes", role,
                          command->name, IDEM_KEY_MAX);
}

/* As hash_parts(), from fields. `role` is "key" or "scope". */
static idem_status hash_part_fields(idem_hasher *hasher, const idem_command *command,
                                    const idem_field *const *fields, size_t count,
                                    const unsigned char *payload, const char *role,
                                    idem_error *error)
{
    size_t room = IDEM_KEY_MAX;
    idem_hash_number(hasher, count);
    for (size_t i = 0; i < count; i++) {
        const idem_field *const field = fields[i];
        idem_walk walk;
        idem_view view;
        digits space;
        idem_bytes part = { NULL, 0 };
        if (!idem_field_is_special(field)) {
            part = part_of(field->type, payload + field->offset, NULL, &space);
        } else if (idem_field_is_live(field, payload, NULL)) {
            if (idem_view_field(&walk, field, payload, NULL, &view))
                part = part_of(view.type, view.at, &view.siblings, &space);
            else if (!idem_is_pointer(field->type) || idem_load_pointer(view.at))
                return idem_error_set(error, IDEM_ERR_KEY_INVALID, "%s field '%s' of '%s' %s", role,
                                      field->name, command->name, walk.problem);
        }
        if (part.size == 0)
            return idem_error_set(error, IDEM_ERR_KEY_MISSING,
                                  "%s field '%s' of '%s' is NULL, empty or all zero bytes", role,
                                  field->name, command->name);
        if (part.size > room)
            return too_long(command, role, error);
        room -= part.size;
        idem_hash_bytes(hasher, part.data, part.size);
    }
    return IDEM_OK;
}

idem_status idem_identify(const idem_command *command, const void *payload, const char *name_space,
                          const char *function_key, idem_arena *scratch, idem_identity *identity,
                          idem_error *error)
{
    const idem_bytes key = key_text(function_key);
    if (key.size == 0 && command->key_count == 0)
        return idem_error_set(error, IDEM_ERR_KEY_MISSING,
                              "the key function of '%s' returned an empty key", command->name);
    if (key.size > IDEM_KEY_MAX)
        return too_long(command, "key", error);

    idem_hasher id;
    start_id(&id, IDEM_RECORD_OF_COMMAND, name_space, command->name);
    idem_status status = hash_part_fields(&id, command, command->scopes, command->scope_count,
                                          payload, "scope", error);
    if (status != IDEM_OK)
        return status;
    if (function_key)
        hash_parts(&id, &key, 1);
    else
        status = hash_part_fields(&id, command, command->keys, command->key_count, payload, "key",
                                  error);
    if (status != IDEM_OK)
        return status;

    /* Key fields are among the values, so only a function's key is hashed apart. */
    idem_hasher fingerprint;
    idem_hasher_start(&fingerprint, IDEM_HASH_COMMAND_PAYLOAD);
    idem_hash_bytes(&fingerprint, key.data, key.size);
    status = idem_hash_value(&fingerprint, command->type, payload, scratch, error);
    if (status != IDEM_OK)
        return status;
    identity->id = idem_hasher_finish(&id);
    identity->fingerprint = idem_hasher_finish(&fingerprint);
    return IDEM_OK;
}

idem_digest idem_derived_digest(const idem_digest *id, const char *step)
{
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_DERIVED_KEY);
    idem_hash_raw(&hasher, id->bytes, sizeof id->bytes);
    idem_hash_text(&hasher, step);
    return idem_hasher_finish(&hasher);
}

const char *idem_derived_key(char *text, const idem_digest *id, const char *step)
{
    if (!text)
        return NULL;
    const idem_digest derived = idem_derived_digest(id, step ? step : "");
    idem_hex_write(text, derived.bytes, sizeof derived.bytes);
    return text;
}
