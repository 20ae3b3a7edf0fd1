/*
 * Translates JSON into the msgpack that its type is stored as. This settles only how each value is
 * spelt; whether it fits is for the decoder.
 */
#pragma once

#include "codec/decode.h"

typedef struct idem_field_list {
    const idem_field *const *items;
    size_t count;
} idem_field_list;

typedef struct idem_json_packing {
    idem_source source;
    idem_field_list withheld[3]; /* what the JSON may not set */
    idem_arena *scratch;
    idem_walk *walk;   /* says why, after a failure */
    idem_bytes packed; /* in `scratch` */
} idem_json_packing;

bool idem_json_pack(idem_json_packing *packing, const idem_type *type, idem_bytes json);

/* The same for the bare text that idem_json_set_field() takes. */
bool idem_json_pack_text(idem_json_packing *packing, const idem_field *field, idem_bytes text);
