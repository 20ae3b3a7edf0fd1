/* Streams values into 128 bits of SHA-256, without allocating. */
#pragma once

#include <idem/idem.h>

#include <openssl/sha.h>
#include <string.h>

/* The first byte hashed, which keeps each use apart from the others. Part of the stored format. */
typedef enum idem_hash_domain {
    /* 1 to 15 are record ids, by idem_record_kind. */
    IDEM_HASH_COMMAND_PAYLOAD = 16,
    IDEM_HASH_HTTP_PAYLOAD,
    IDEM_HASH_EVENT_PAYLOAD,
    IDEM_HASH_DERIVED_KEY = 32,
    IDEM_HASH_NAME_SPACE,
    IDEM_HASH_SEAL_KEY_ID,
    IDEM_HASH_SEAL_KEY,
    IDEM_HASH_CRASH_MARK,
    IDEM_HASH_OUTBOX_KEY = 48,
} idem_hash_domain;

enum { IDEM_HASHER_BATCH = 4 * SHA256_CBLOCK, IDEM_LEB128_MAX = 10 };

typedef struct idem_hasher {
    SHA256_CTX sha;
    uint64_t flushed;
    size_t waiting; /* below IDEM_HASHER_BATCH between calls */
    unsigned char batch[IDEM_HASHER_BATCH + IDEM_LEB128_MAX];
} idem_hasher;

void idem_hasher_start(idem_hasher *hasher, idem_hash_domain domain);
idem_digest idem_hasher_finish(idem_hasher *hasher);

/* The slow path of idem_hash_raw(). */
void idem_hasher_flush(idem_hasher *hasher, const void *data, size_t size);

/* Bytes as they are: for a fixed size, or for pieces of a length that is hashed elsewhere. */
static inline void idem_hash_raw(idem_hasher *hasher, const void *data, size_t size)
{
    if (size >= IDEM_HASHER_BATCH - hasher->waiting) {
        idem_hasher_flush(hasher, data, size);
    } else if (size > 0) {
        memcpy(hasher->batch + hasher->waiting, data, size);
        hasher->waiting += size;
    }
}

/* Write unsigned LEB128, in which a number below 128 is a single byte. Returns its end. */
static inline unsigned char *idem_write_leb128(unsigned char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (unsigned char)(number | 0x80);
    *at++ = (unsigned char)number;
    return at;
}

/* A number as LEB128. */
static inline void idem_hash_number(idem_hasher *hasher, uint64_t number)
{
    const unsigned char *const end = idem_write_leb128(hasher->batch + hasher->waiting, number);
    hasher->waiting = (size_t)(end - hasher->batch);
    if (hasher->waiting >= IDEM_HASHER_BATCH)
        idem_hasher_flush(hasher, NULL, 0);
}

/* Bytes after their length. */
static inline void idem_hash_bytes(idem_hasher *hasher, const void *data, size_t size)
{
    idem_hash_number(hasher, size);
    idem_hash_raw(hasher, data, size);
}

/* Text after its length; NULL is hashed as "". */
static inline void idem_hash_text(idem_hasher *hasher, const char *text)
{
    idem_hash_bytes(hasher, text, text ? strlen(text) : 0);
}
