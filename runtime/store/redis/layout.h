/* How a record is written as a Redis key and value. See docs/internals/layouts.md. */
#pragma once

#include "store/redis/config.h"

#include <idem/store.h>

enum {
    REDIS_ID_LENGTH = 22,   /* base64url, so that a key fits Redis's 32-byte allocation */
    REDIS_OWNER_BYTES = 14, /* a value's start, up to and including the owner's token */
    REDIS_HEAD_MAX = 46,
};

typedef struct redis_key {
    char text[REDIS_PREFIX_MAX + REDIS_ID_LENGTH];
    size_t size;
} redis_key;

void idem_redis_key_write(redis_key *key, const char *prefix, const idem_digest *id);

/* False unless `text` is exactly what idem_redis_key_write() gives for some id. */
bool idem_redis_key_read(const char *prefix, idem_bytes text, idem_digest *id);

/* The key's cluster slot. */
unsigned idem_redis_key_slot(const redis_key *key);

/* A value's parts, in order. Every change to it changes the head. */
typedef struct redis_value {
    unsigned char head[REDIS_HEAD_MAX];
    size_t head_size;
    idem_bytes tail, details; /* these point into the record: its outcome or name, and details */
} redis_value;

void idem_redis_value_write(redis_value *value, const idem_record *record);

/* These tell from a value's first two bytes. */
bool idem_redis_value_is_done(idem_bytes value);
bool idem_redis_value_has_details(idem_bytes value);
bool idem_redis_value_is_unconfirmed(idem_bytes value);

/* Mark a done record as one that the replicas may lack, or as one that they have. */
void idem_redis_value_mark(redis_value *value, bool confirmed);

/*
 * Read a value whose PTTL was `left_ms` at `now_ms`, which is from 0 to 2^60. Returns what is
 * wrong with it, or NULL. The record points into `value`.
 */
const char *idem_redis_value_read(idem_record *record, idem_bytes value, int64_t left_ms,
                                  int64_t now_ms);
