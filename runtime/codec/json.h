/* Commands and results as JSON, which is translated to and from the codec's msgpack. */
#pragma once

#include "base/buffer.h"
#include "codec/codec.h"

#include <idem/map.h>

/*
 * Make a command from a request's body, in `memory`, which nothing in `body` needs to outlive. An
 * empty body counts as {}. The body may not set the command's keys and scopes, nor any of
 * `withheld`, whose names are dotted if they are nested, as those of keys are. Set those afterwards
 * with idem_json_set_field().
 *
 * Returns IDEM_ERR_MEMORY, or IDEM_ERR_ARGUMENT with a message for the client that names the
 * member.
 */
idem_status idem_json_bind(const idem_command *command, const idem_field *const *withheld,
                           size_t withheld_count, idem_bytes body, idem_arena *memory,
                           void **payload, idem_error *error);

/*
 * Set one field of `payload`, and its count, from the text of a path parameter, a key or a scope.
 * The field is not a count, a tag or a union's member.
 *
 * Text and counted bytes are taken as they are, and a custom codec is given a string. An integer is
 * in its shortest decimal form, and an enum is a name. Bytes of a fixed size are hex digits, which
 * may have dashes as a UUID has. A struct that stores one value takes that value's form.
 *
 * Returns as idem_json_bind() does. The message starts with `whole`, such as "the key", and holds
 * none of the text.
 */
idem_status idem_json_set_field(const idem_field *field, void *payload, idem_bytes text,
                                const char *whole, idem_arena *memory, idem_error *error);

/* Append a result, or {} if `type` is NULL. Fails as idem_encode() does, and then appends nothing.
 */
idem_status idem_json_write_result(const idem_type *type, const void *result, idem_buffer *out,
                                   idem_error *error);

/* Append one msgpack value that idem_read_past() has accepted, as a custom codec's is written. */
void idem_json_write_untyped(idem_bytes packed, idem_buffer *out);

/* The reverse of idem_json_write_result(), into `memory`. Every member must be there. Returns as
 * idem_json_bind() does. */
idem_status idem_json_read_result(const idem_type *type, idem_bytes text, idem_arena *memory,
                                  void **result, idem_error *error);

/* The slow path of idem_decode_result(). */
idem_status idem_json_decode_untyped(const idem_type *type, idem_bytes stored, void *result,
                                     idem_arena *memory, idem_error *error);

/*
 * idem_decode() for a stored result. One that idemctl took as JSON without knowing its types has a
 * map 32 head, as no struct does, and is read as that JSON would be: its base64 is not yet bytes.
 */
static inline idem_status idem_decode_result(const idem_type *type, idem_bytes stored, void *result,
                                             idem_arena *memory, idem_error *error)
{
    return stored.size > 0 && stored.data[0] == 0xdf
               ? idem_json_decode_untyped(type, stored, result, memory, error)
               : idem_decode(type, stored, IDEM_UNKNOWN_SKIPPED, result, memory, error);
}
