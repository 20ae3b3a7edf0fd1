/*
 * What a careful programmer would write with msgpack-c for the same maps: names in any order,
 * types and lengths checked, and text copied out of the input.
 */
#pragma once

#include "shapes.h"

#include <msgpack.h>

typedef struct direct_codec {
    void (*pack)(msgpack_sbuffer *out, const void *value);
    bool (*read)(const msgpack_object *map, void *value, idem_arena *memory);
} direct_codec;

extern const direct_codec direct_receipt, direct_invoice, direct_series, direct_narrow, direct_wide,
    direct_chain;
