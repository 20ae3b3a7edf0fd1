/*
 * Reads msgpack in place, a token at a time. msgpack-c's unpacker allocates whatever a header
 * claims and stops at 32 levels, so it is not given stored bytes.
 */
#pragma once

#include <idem/idem.h>

struct msgpack_object;

typedef struct idem_reader {
    const unsigned char *next;
    size_t left;
} idem_reader;

typedef enum idem_token_kind {
    IDEM_TOKEN_NIL,
    IDEM_TOKEN_BOOL,
    IDEM_TOKEN_NATURAL,
    IDEM_TOKEN_NEGATIVE,
    IDEM_TOKEN_FLOAT,
    IDEM_TOKEN_DOUBLE,
    IDEM_TOKEN_STR,
    IDEM_TOKEN_BIN,
    IDEM_TOKEN_EXT,
    IDEM_TOKEN_ARRAY,
    IDEM_TOKEN_MAP,
} idem_token_kind;

typedef struct idem_token {
    idem_token_kind kind;
    union {
        uint64_t bits; /* of a bool, or of an integer in two's complement */
        double real;
        size_t size; /* bytes, elements or pairs; never more than the input has bytes left */
    };
    const unsigned char *data; /* of a str or bin; of an ext, starting with its type */
} idem_token;

/* The slow path of idem_read_token(). */
bool idem_read_any_token(idem_reader *reader, idem_token *token);

/* False if the input is cut short or is not msgpack. */
static inline bool idem_read_token(idem_reader *reader, idem_token *token)
{
    if (reader->left == 0)
        return false;
    const size_t lead = *reader->next;
    const size_t text_size = lead - 0xa0;
    if (text_size >= 32 || text_size >= reader->left)
        return idem_read_any_token(reader, token);
    *token = (idem_token){ .kind = IDEM_TOKEN_STR, .size = text_size, .data = reader->next + 1 };
    reader->next += 1 + text_size;
    reader->left -= 1 + text_size;
    return true;
}

static inline bool idem_is_at_container(idem_reader reader)
{
    idem_token token;
    return idem_read_token(&reader, &token) && token.kind >= IDEM_TOKEN_ARRAY;
}

/* Pass over one value. Also false if it has more than `levels` of arrays and maps. */
bool idem_read_past(idem_reader *reader, unsigned levels);

/* Build a value that idem_read_past() has accepted. False if memory runs out. */
bool idem_read_object(idem_reader *reader, struct msgpack_object *object, idem_arena *memory);
