/*
 * Named pieces of a text, put in an order that does not depend on the one that they came in.
 * They are sorted by a hash of their names, in linear time. Equal hashes keep their order, so a
 * collision can only make two requests differ.
 */
#pragma once

#include "codec/hasher.h"
#include "http/text.h"

/* How a body was read. It is hashed, so these values are part of the stored format. */
typedef enum idem_body_format {
    IDEM_BODY_BYTES,
    IDEM_BODY_JSON,
    IDEM_BODY_FORM,
    IDEM_BODY_MULTIPART,
    IDEM_BODY_NO_MEMORY,
} idem_body_format;

/* Offsets fit, since no text is over IDEM_HTTP_BODY_BYTES_MAX. */
typedef struct idem_member {
    uint64_t rank;
    uint32_t start;
    uint32_t size;
} idem_member;

enum { IDEM_HTTP_BODY_BYTES_MAX = 1 << 30 };

/* 64-bit FNV-1a, a byte at a time. */
#define IDEM_NAME_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t idem_name_add(uint64_t name, unsigned char byte)
{
    return (name ^ byte) * UINT64_C(0x100000001b3);
}

/*
 * A form field's name, without its letter case, which some servers ignore. Those that build one
 * list, as "a[][x]" and "a[][y]" do, count as "a".
 */
uint64_t idem_field_name(idem_span encoded);

static inline idem_member idem_member_of(uint64_t name, size_t start, size_t size)
{
    /* FNV's last byte hardly reaches the high bits, which the sort goes by. */
    return (idem_member){ name * UINT64_C(0x9e3779b97f4a7c15), (uint32_t)start, (uint32_t)size };
}

/* In place, by rank and then by start. */
void idem_members_sort(idem_member *members, size_t count);

/* Hash each one's piece of `text`. */
void idem_members_hash(const idem_member *members, size_t count, const char *text,
                       idem_hasher *hasher);
