#include "codec/identity.h"

#include "base/arena.h"
#include "base/error.h"
#include "base/hex.h"
#include "codec/fingerprint.h"
#include "codec/uuid.h"
#include "codec/walk.h"

static void start_id(idem_hasher *hasher, idem_record_kind kind, const char *name_space,
                     const char *name)
{
    idem_hasher_start(hasher, (idem_hash_domain)kind);
    idem_hash_text(hasher, name_space);
    idem_hash_text(hasher, name);
}

static void hash_parts(idem_hasher *hasher, const idem_bytes *parts, size_t count, bool folds)
{
    idem_hash_number(hasher, count);
    for (size_t i = 0; i < count; i++) {
        idem_bytes part = parts[i];
        idem_uuid_text space;
        if (folds)
            idem_fold_uuid(&part, &space);
        idem_hash_bytes(hasher, part.data, part.size);
    }
}

static idem_digest hash_address(const idem_address *address, bool folds)
{
    idem_hasher hasher;
    start_id(&hasher, address->kind, address->name_space, address->name);
    hash_parts(&hasher, address->scopes, address->scope_count, false);
    hash_parts(&hasher, address->keys, address->key_count, folds);
    return idem_hasher_finish(&hasher);
}

idem_digest idem_record_id(const idem_address *address)
{
    return hash_address(address, false);
}

idem_digest idem_canonical_record_id(const idem_address *address)
{
    return hash_address(address, true);
}

/* Reads no more of an overlong key than shows it to be so. */
static idem_bytes key_text(const char *text)
{
    return (idem_bytes){ (const unsigned char *)text, text ? strnlen(text, IDEM_KEY_MAX + 1) : 0 };
}

/* A key or scope field as bytes; empty if it is missing. */
static idem_bytes part_of(const idem_type *type, const unsigned char *at,
                          const idem_siblings *siblings, idem_digits *space)
{
    const idem_bytes missing = { NULL, 0 };
    switch (type->kind) {
    case IDEM_KIND_INT:
    case IDEM_KIND_UINT:
        return idem_decimal(idem_integer_of(type, idem_load_integer(type, at)), space);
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

/* A value that a codec packs is missing if it is nil or has no length. */
static bool pack_part(idem_walk *walk, const idem_type *type, const unsigned char *at,
                      idem_arena *scratch, idem_bytes *part)
{
    idem_buffer packed = { .arena = scratch };
    idem_token token;
    idem_walk_start(walk);
    if (!idem_pack_custom(walk, type, at, &packed))
        return false;
    *part = idem_buffer_bytes(&packed);
    idem_read_token(&(idem_reader){ part->data, part->size }, &token);
    if (token.kind == IDEM_TOKEN_NIL || (token.kind >= IDEM_TOKEN_STR && token.size == 0))
        part->size = 0;
    return true;
}

/* With `folded`, a UUID is hashed in its canonical form, and added there as it was given. */
static void hash_key_part(idem_hasher *hasher, idem_bytes *part, idem_uuid_text *space,
                          idem_buffer *folded)
{
    const idem_bytes given = *part;
    if (folded && idem_fold_uuid(part, space))
        idem_buffer_append(folded, given.data, given.size);
    idem_hash_bytes(hasher, part->data, part->size);
}

/* As hash_parts(), from fields. `role` is "key" or "scope". */
static idem_status hash_part_fields(idem_hasher *hasher, const idem_command *command,
                                    const idem_field *const *fields, size_t count,
                                    const unsigned char *payload, const char *role,
                                    idem_buffer *folded, idem_arena *scratch, idem_error *error)
{
    size_t room = IDEM_KEY_MAX;
    idem_hash_number(hasher, count);
    for (size_t i = 0; i < count; i++) {
        const idem_field *const field = fields[i];
        idem_walk walk;
        idem_view view;
        idem_digits space;
        idem_bytes part = { NULL, 0 };
        if (field->type->kind == IDEM_KIND_CUSTOM) {
            if (!pack_part(&walk, field->type, payload + field->offset, scratch, &part))
                return !walk.problem
                           ? idem_error_no_memory(error)
                           : idem_error_set(error, IDEM_ERR_KEY_INVALID, "%s field '%s' of '%s' %s",
                                            role, field->name, command->name, walk.problem);
        } else if (!idem_field_is_special(field)) {
            part = part_of(field->type, payload + field->offset, NULL, &space);
        } else if (idem_field_is_live(field, payload, NULL)) {
            if (idem_view_field(&walk, field, payload, NULL, &view))
                part = part_of(view.type, view.at, &view.siblings, &space);
            else if (!idem_is_pointer(field->type) || idem_load_pointer(view.at))
                return idem_error_set(error, IDEM_ERR_KEY_INVALID, "%s field '%s' of '%s' %s", role,
                                      field->name, command->name, walk.problem);
        }
        if (field->type->kind == IDEM_KIND_TEXT &&
            (part.size
                 ? idem_is_binary_key(field->type, part)
                 : idem_looks_binary(field->type, (idem_bytes){ payload + field->offset, 0 })))
            return idem_error_set(
                error, IDEM_ERR_KEY_INVALID,
                "%s field '%s' of '%s' is not text followed by zeros; " IDEM_BINARY_ADVICE, role,
                field->name, command->name);
        if (part.size == 0)
            return idem_error_set(error, IDEM_ERR_KEY_MISSING,
                                  "%s field '%s' of '%s' is NULL, empty or all zero bytes", role,
                                  field->name, command->name);
        if (part.size > room)
            return too_long(command, role, error);
        room -= part.size;
        idem_uuid_text canonical;
        hash_key_part(hasher, &part, &canonical, folded);
    }
    return IDEM_OK;
}

/* What an identity is taken from. */
typedef struct dispatch {
    const idem_command *command;
    const void *payload;
    const char *name_space;
    idem_bytes function_key;
    idem_store *store;
    idem_arena *scratch;
    const idem_digest *as_spelt; /* the fingerprint if no UUID is folded; NULL unless it is known */
} dispatch;

static idem_status identify(const dispatch *given, idem_buffer *folded, idem_digest *record_id,
                            idem_digest *payload_fingerprint, idem_error *error)
{
    const idem_command *const command = given->command;
    idem_bytes key = given->function_key;
    idem_uuid_text canonical;
    idem_hasher id;
    start_id(&id, IDEM_RECORD_OF_COMMAND, given->name_space, command->name);
    idem_status status = hash_part_fields(&id, command, command->scopes, command->scope_count,
                                          given->payload, "scope", NULL, given->scratch, error);
    if (status == IDEM_OK && key.data) {
        idem_hash_number(&id, 1);
        hash_key_part(&id, &key, &canonical, folded);
    } else if (status == IDEM_OK) {
        status = hash_part_fields(&id, command, command->keys, command->key_count, given->payload,
                                  "key", folded, given->scratch, error);
    }
    if (status != IDEM_OK)
        return status;
    if (folded && folded->failed)
        return idem_error_no_memory(error);

    *record_id = idem_hasher_finish(&id);
    if (given->store)
        given->store->methods->prefetch(given->store, record_id);

    if (given->as_spelt && (!folded || folded->size == 0)) {
        *payload_fingerprint = *given->as_spelt;
        return IDEM_OK;
    }

    /* Key fields are among the values, so only a function's key is hashed apart. */
    idem_hasher fingerprint;
    idem_hasher_start(&fingerprint, IDEM_HASH_COMMAND_PAYLOAD);
    idem_hash_bytes(&fingerprint, key.data, key.size);
    status = idem_hash_value(&fingerprint, command->type, given->payload,
                             folded ? idem_buffer_bytes(folded) : (idem_bytes){ 0 }, given->scratch,
                             error);
    *payload_fingerprint = idem_hasher_finish(&fingerprint);
    return status;
}

static idem_status identify_each_spelling(const dispatch *given, idem_identity *identity,
                                          idem_error *error)
{
    const idem_command *const command = given->command;
    if (given->function_key.size == 0 && command->key_count == 0)
        return idem_error_set(error, IDEM_ERR_KEY_MISSING,
                              "the key function of '%s' returned an empty key", command->name);
    if (given->function_key.size > IDEM_KEY_MAX)
        return too_long(command, "key", error);

    idem_buffer folded = { .arena = given->scratch };
    const idem_status status =
        identify(given, &folded, &identity->id, &identity->fingerprint, error);
    identity->has_former = folded.size > 0;
    identity->is_of_payload_alone = !given->function_key.data;
    identity->formers = NULL;
    return status == IDEM_OK && identity->has_former
               ? identify(given, NULL, &identity->former_id, &identity->former_fingerprint, error)
               : status;
}

idem_status idem_identify(const idem_command *command, const void *payload, const char *name_space,
                          const char *function_key, idem_store *store, idem_arena *scratch,
                          idem_identity *identity, idem_error *error)
{
    const dispatch given = { command, payload, name_space, key_text(function_key),
                             store,   scratch, NULL };
    return identify_each_spelling(&given, identity, error);
}

/* A copy in which each field that the earlier build lacks does not count. NULL without memory. */
static const void *payload_without(const idem_command *command, const idem_former_key *former,
                                   const unsigned char *payload, idem_arena *scratch)
{
    size_t size = command->size;
    for (size_t i = 0; i < command->type->length; i++) {
        const idem_field *const field = &command->type->fields[i];
        if (!idem_is_flexible_array(field->type))
            continue;
        const size_t each = field->type->element ? field->type->element->size : 1;
        const size_t end = field->offset + each * (size_t)idem_load_field(field->count, payload);
        size = end > size ? end : size;
    }
    unsigned char *const copy = idem_arena_struct(scratch, size);
    if (!copy)
        return NULL;
    memcpy(copy, payload, size);
    for (size_t i = 0; i < former->without_count; i++) {
        idem_reset_field(former->without[i], copy);
        if (former->without[i]->count)
            idem_reset_field(former->without[i]->count, copy);
    }
    return copy;
}

static bool add_former(idem_identity *to, idem_digest id, idem_digest fingerprint,
                       idem_arena *scratch)
{
    idem_former *const added = idem_arena_alloc(scratch, sizeof *added);
    if (added) {
        *added = (idem_former){ id, fingerprint, to->formers };
        to->formers = added;
    }
    return added;
}

idem_status idem_identify_former(const idem_command *command, const idem_former_key *former,
                                 const void *payload, const char *name_space,
                                 const char *function_key, idem_arena *scratch,
                                 idem_identity *identity, idem_error *error)
{
    const idem_command earlier = {
        .name = former->name,
        .type = command->type,
        .keys = former->keys,
        .key_count = former->key_count,
        .scopes = former->scopes,
        .scope_count = former->scope_count,
    };
    if (former->without_count > 0 &&
        !(payload = payload_without(command, former, payload, scratch)))
        return idem_error_no_memory(error);

    /* A fingerprint covers the values, and not which of them are the key. */
    dispatch given = { &earlier, payload, name_space, key_text(function_key), NULL, scratch, NULL };
    if (former->without_count == 0 && !function_key && identity->is_of_payload_alone)
        given.as_spelt =
            identity->has_former ? &identity->former_fingerprint : &identity->fingerprint;

    idem_identity found = { 0 };
    idem_error cause;
    const idem_status status = identify_each_spelling(&given, &found, &cause);
    if (status == IDEM_ERR_KEY_MISSING)
        return IDEM_OK;
    if (status != IDEM_OK)
        return idem_error_set(error, status, "%s", cause.message);
    return add_former(identity, found.id, found.fingerprint, scratch) &&
                   (!found.has_former ||
                    add_former(identity, found.former_id, found.former_fingerprint, scratch))
               ? IDEM_OK
               : idem_error_no_memory(error);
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
