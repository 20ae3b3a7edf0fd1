/* The decoder behind idem_decode(), for input that was translated from JSON. */
#pragma once

#include "codec/drift.h"
#include "codec/walk.h"

/* The last two are from JSON. In their maps, no tag comes after an array or a map. */
typedef enum idem_source {
    IDEM_FROM_STORE,
    IDEM_FROM_CALLER,   /* from here on, an unknown field is refused */
    IDEM_FROM_REQUEST,  /* a char array keeps room for a NUL */
    IDEM_FROM_OPERATOR, /* a missing field is refused, as zero is seldom what was meant */
} idem_source;

/* The innermost struct being decoded that may end in a flexible array. */
typedef struct idem_flexible {
    unsigned char *pointer; /* where the pointer to it is; NULL outside any */
    size_t room;            /* of its array */
} idem_flexible;

typedef struct idem_decoder {
    idem_reader reader;
    idem_arena *memory;
    idem_bytes input;
    idem_flexible flexible;
    size_t reach_max; /* a limit below IDEM_REACH_MAX */
    idem_source source;
    bool is_sound;
    idem_walk walk;
    idem_drift drift;
} idem_decoder;

static inline void idem_decoder_start(idem_decoder *self, idem_source source, idem_bytes input,
                                      idem_arena *memory)
{
    self->reader = (idem_reader){ input.data, input.size };
    self->memory = memory;
    self->input = input;
    self->flexible = (idem_flexible){ 0 };
    self->reach_max = SIZE_MAX;
    self->source = source;
    self->is_sound = source >= IDEM_FROM_REQUEST;
    self->drift.counts[IDEM_NAME_GONE] = self->drift.counts[IDEM_NAME_NEW] = 0;
    idem_walk_start(&self->walk);
}

/* Fill a zeroed value from all of the input. After a failure, `self->walk` says why. */
bool idem_decode_value(idem_decoder *self, const idem_type *type, unsigned char *at);

/* The same for one field that is in no union, and its count. What they held is replaced. */
bool idem_decode_field(idem_decoder *self, const idem_field *field, unsigned char *holder);
