/* Shorthand for the codec's tests. All that it returns lives in `memory`, and it sets `error`. */
#pragma once

#include "base/arena.h"
#include "codec/codec.h"
#include "support/check.h"

extern idem_arena memory;

/*
 * msgpack from text such as `{name:'x' n:-1 r:0.5 list:[nil true] raw:<c40100>}`. Angle brackets
 * hold bytes in hex, which stand for one value.
 */
idem_bytes packed(const char *notation);

const char *hex(const void *data, size_t size);

idem_status encode(const idem_type *type, const void *value, idem_bytes *bytes);
idem_bytes encoded(const idem_type *type, const void *value);

/* The input is a heap copy of exactly its size, and is freed at once, for the sanitizers. */
idem_status decode_as(idem_unknown_fields unknown, const idem_type *type, idem_bytes bytes,
                      void *value);
void *decoded(const idem_type *type, idem_bytes bytes);

/* Decoding fails with `words` in the message, and leaves a zeroed value. */
void expect_refused(const idem_type *type, idem_bytes bytes, const char *words);

/* Neither encoding nor fingerprinting takes the value. */
void expect_unwritable(const idem_type *type, const void *value, const char *words);

const char *fingerprint(const idem_type *type, const void *value);

bool same_bytes(idem_bytes left, idem_bytes right);
