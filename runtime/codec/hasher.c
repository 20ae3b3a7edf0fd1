/* OpenSSL 3's EVP interface allocates for every digest; the older one does not. */
#define OPENSSL_API_COMPAT 10101

#include "codec/hasher.h"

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

idem_digest idem_hasher_finish(idem_hasher *hasher)
{
    unsigned char whole[SHA256_DIGEST_LENGTH];
    SHA256_Update(&hasher->sha, hasher->batch, hasher->waiting);
    SHA256_Final(whole, &hasher->sha);
    idem_digest digest;
    memcpy(digest.bytes, whole, sizeof digest.bytes);
    return digest;
}
