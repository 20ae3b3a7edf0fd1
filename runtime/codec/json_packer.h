/* Translates JSON into msgpack where no type is needed: names, strings, and a codec's value. */
#pragma once

#include "base/json_reader.h"
#include "codec/walk.h"

#include <msgpack.h>

/* Keeps every length within msgpack's 32 bits. */
#define IDEM_JSON_MAX_GIB 1

/* A length is not known until its value ends, so every head is of the longest kind. */
enum { IDEM_JSON_HEAD_SIZE = 5 };

/* It points into itself, so it is not to be copied. */
typedef struct idem_json_packer {
    idem_json_reader in;
    const char *start;
    idem_buffer out;
    msgpack_packer msgpack; /* appends to `out` */
    idem_buffer pending;    /* a stack of what the open objects need at their ends */
    idem_walk *walk;
} idem_json_packer;

/* These return false after noting the problem in the walk. */

bool idem_json_packer_start(idem_json_packer *self, idem_bytes json, idem_arena *scratch,
                            idem_walk *walk);

/* Note the reader's fault, with its line and column. */
__attribute__((cold)) bool idem_json_refuse_syntax(idem_json_packer *self);

/* Leave room for a head, and return its place. */
static inline size_t idem_json_open(idem_json_packer *self)
{
    const size_t head = self->out.size;
    idem_buffer_append(&self->out, (char[IDEM_JSON_HEAD_SIZE]){ 0 }, IDEM_JSON_HEAD_SIZE);
    return head;
}

/* Fill it in, unless reading or writing has failed since. */
bool idem_json_close(idem_json_packer *self, size_t head, idem_token_kind kind, size_t length);

/* Both start after the opening quote. The second also reads the colon. */
bool idem_json_pack_string(idem_json_packer *self);
bool idem_json_pack_name(idem_json_packer *self);

/* The string that was packed last, at `head`. It moves when more is packed. */
static inline idem_bytes idem_json_packed_text(const idem_json_packer *self, size_t head)
{
    head += IDEM_JSON_HEAD_SIZE;
    return (idem_bytes){ self->out.data + head, self->out.size - head };
}

/* The value that starts with `token`, which was read from `start`; and the next value. */
bool idem_json_pack_untyped(idem_json_packer *self, idem_json_token token, const char *start);
bool idem_json_pack_next(idem_json_packer *self);

/* False, with nothing noted, if the number is not an integer of 64 bits. */
bool idem_json_pack_integer(idem_json_packer *self, const char *at, const char *end);
