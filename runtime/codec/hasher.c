/* OpenSSL 3's EVP interface allocates for every digest; the older one does not. */
#define OPENSSL_API_COMPAT 10101

#include "codec/hasher.h"

#include <endian.h>

void idem_hasher_start(idem_hasher *hasher, idem_hash_domain domain)
{
    SHA256_Init(&hasher->sha);
    hasher->flushed = 0;
    hasher->batch[0] = (unsigned char)domain;
    hasher->waiting = 1;
}

void idem_hasher_flush(idem_hasher *hasher, const void *data, size_t size)
{
    SHA256_Update(&hasher->sha, hasher->batch, hasher->waiting);
    SHA256_Update(&hasher->sha, data, size);
    hasher->flushed += hasher->waiting + size;
    hasher->waiting = 0;
}

/* Padding here saves the copying and wiping in SHA256_Final(), which short inputs would feel. */
idem_digest idem_hasher_finish(idem_hasher *hasher)
{
    const uint64_t total = hasher->flushed + hasher->waiting;
    const uint64_t bit_count = htobe64(8 * total);
    const size_t zeros = (SHA256_CBLOCK - 1 - sizeof bit_count - total) % SHA256_CBLOCK;
    unsigned char *const end = hasher->batch + hasher->waiting;
    end[0] = 0x80;
    memset(end + 1, 0, SHA256_CBLOCK);
    memcpy(end + 1 + zeros, &bit_count, sizeof bit_count);
    SHA256_Update(&hasher->sha, hasher->batch, hasher->waiting + 1 + zeros + sizeof bit_count);

    idem_digest digest;
    for (size_t i = 0; i < sizeof digest.bytes / sizeof(uint32_t); i++)
        memcpy(digest.bytes + i * sizeof(uint32_t), &(uint32_t){ htobe32(hasher->sha.h[i]) },
               sizeof(uint32_t));
    return digest;
}
