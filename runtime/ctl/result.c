#include "ctl/result.h"

#include "base/arena.h"
#include "base/error.h"
#include "codec/codec.h"
#include "codec/json.h"
#include "codec/json_pack.h"
#include "ctl/lock.h"

idem_status idem_result_read(const char *lock, const char *name, idem_bytes json,
                             idem_arena *memory, idem_bytes *stored, idem_error *error)
{
    const idem_type *type;
    void *value;
    idem_buffer packed = { .arena = memory };
    idem_status status = idem_lock_result_type(lock, name, memory, &type, error);
    if (status == IDEM_OK)
        status = idem_json_read_result(type, json, memory, &value, error);
    if (status == IDEM_OK)
        status = idem_encode(type, value, &packed, error);
    *stored = idem_buffer_bytes(&packed);
    return status;
}

idem_status idem_result_read_untyped(idem_bytes json, idem_arena *memory, idem_bytes *stored,
                                     idem_error *error)
{
    idem_walk walk;
    idem_json_packing packing = { .source = IDEM_FROM_OPERATOR, .scratch = memory, .walk = &walk };
    if (!idem_json_pack(&packing, &(idem_type){ .kind = IDEM_KIND_CUSTOM }, json))
        return idem_walk_report(&walk, IDEM_ERR_ARGUMENT, "the result", error);
    *stored = packing.packed;
    idem_token head;
    return idem_read_token(&(idem_reader){ stored->data, stored->size }, &head) &&
                   head.kind == IDEM_TOKEN_MAP
               ? IDEM_OK
               : idem_error_set(error, IDEM_ERR_ARGUMENT,
                                "a result is a JSON object of its fields, or {} if there is none");
}

idem_status idem_result_write(const char *lock, const char *name, idem_bytes stored,
                              idem_buffer *json, idem_error *error)
{
    const idem_type *type;
    idem_status status = idem_lock_result_type(lock, name, json->arena, &type, error);
    if (status != IDEM_OK)
        return status;
    void *const value = idem_arena_struct(json->arena, type->size);
    status = value ? idem_decode_result(type, stored, value, json->arena, error)
                   : idem_error_no_memory(error);
    return status == IDEM_OK ? idem_json_write_result(type, value, json, error) : status;
}
