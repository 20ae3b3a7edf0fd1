/* Sealed bytes are the msgpack [3, bin], whose bin is a key's id, a salt, and AES-256-GCM's output.
 */
#include "codec/seal.h"

#include "base/arena.h"
#include "base/error.h"
#include "base/hex.h"
#include "codec/hasher.h"

#include <endian.h>
#include <limits.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <unistd.h>

enum { TAG_SIZE = 16 };

typedef struct sealed_head {
    unsigned char msgpack[3];
    unsigned char size[4];
    unsigned char key_id[4];
    unsigned char salt[16];
} sealed_head;

static idem_status read_key(idem_seal_key *key, const char *text, size_t length, size_t number,
                            idem_error *error)
{
    int any_bits = 0;
    bool is_hex = length == 2 * sizeof key->secret;
    for (size_t i = 0; is_hex && i < sizeof key->secret; i++) {
        const int byte = idem_hex_byte(text + 2 * i);
        key->secret[i] = (unsigned char)byte;
        any_bits |= byte;
        is_hex = byte >= 0;
    }
    if (!is_hex || any_bits == 0)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "seal key %zu is not 64 random hex digits; `openssl rand -hex 32` "
                              "makes one",
                              number);
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_SEAL_KEY_ID);
    idem_hash_raw(&hasher, key->secret, sizeof key->secret);
    const idem_digest id = idem_hasher_finish(&hasher);
    memcpy(key->id, id.bytes, sizeof key->id);
    explicit_bzero(&hasher, sizeof hasher);
    return IDEM_OK;
}

idem_status idem_keyring_read(idem_keyring *ring, const char *text, idem_error *error)
{
    static const char between[] = " \t\r\n,\xef\xbb\xbf"; /* with a byte order mark's bytes */
    ring->count = 0;
    if (!text)
        return IDEM_OK;
    for (size_t length; *(text += strspn(text, between)); text += length) {
        length = strcspn(text, *text == '#' ? "\r\n" : between);
        if (*text == '#')
            continue;
        if (ring->count == IDEM_SEAL_KEYS_MAX)
            return idem_error_set(error, IDEM_ERR_ARGUMENT, "there are more than %d seal keys",
                                  IDEM_SEAL_KEYS_MAX);
        ring->count++;
        if (read_key(&ring->keys[ring->count - 1], text, length, ring->count, error) != IDEM_OK)
            return IDEM_ERR_ARGUMENT;
    }
    /* An unset variable or an empty file must not quietly turn sealing off. */
    return ring->count > 0
               ? IDEM_OK
               : idem_error_set(error, IDEM_ERR_ARGUMENT, "the list of seal keys is empty");
}

/* OpenSSL would look the cipher up anew for each use, which takes longer than the encryption. */
static EVP_CIPHER *aes_gcm;

static void fetch_cipher(void)
{
    aes_gcm = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
}

/*
 * Each sealing has a key of its own, so the nonce is constant, and a ring's key never wears out as
 * one with random nonces would after 2^32 records.
 */
static bool transform(const idem_seal_key *key, idem_seal_place place, const sealed_head *head,
                      idem_bytes input, unsigned char *output, unsigned char tag[TAG_SIZE],
                      bool seals)
{
    static const unsigned char nonce[12];
    idem_digest own_key[2];
    idem_hasher hasher;
    for (size_t half = 0; half < 2; half++) {
        idem_hasher_start(&hasher, IDEM_HASH_SEAL_KEY);
        idem_hash_number(&hasher, half);
        idem_hash_number(&hasher, place.part);
        idem_hash_raw(&hasher, key->secret, sizeof key->secret);
        idem_hash_raw(&hasher, head->salt, sizeof head->salt);
        idem_hash_raw(&hasher, place.id->bytes, sizeof place.id->bytes);
        own_key[half] = idem_hasher_finish(&hasher);
    }
    static pthread_once_t fetched = PTHREAD_ONCE_INIT;
    pthread_once(&fetched, fetch_cipher);
    int size;
    EVP_CIPHER_CTX *const cipher = EVP_CIPHER_CTX_new();
    const bool done =
        cipher && input.size < INT_MAX &&
        EVP_CipherInit_ex(cipher, aes_gcm, NULL, (unsigned char *)own_key, nonce, seals) &&
        EVP_CipherUpdate(cipher, output, &size, input.data, (int)input.size) &&
        (seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag) > 0) &&
        EVP_CipherFinal_ex(cipher, output + size, &size) &&
        (!seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag) > 0);
    EVP_CIPHER_CTX_free(cipher);
    explicit_bzero(own_key, sizeof own_key);
    explicit_bzero(&hasher, sizeof hasher);
    return done;
}

idem_status idem_seal(const idem_keyring *ring, idem_seal_place place, idem_bytes *bytes,
                      idem_arena *memory, idem_error *error)
{
    if (ring->count == 0)
        return IDEM_OK;
    const size_t size = sizeof(sealed_head) + bytes->size + TAG_SIZE;
    sealed_head *const head = idem_arena_take(memory, size);
    if (!head)
        return idem_error_no_memory(error);
    *head = (sealed_head){ .msgpack = { 0x92, 3, 0xc6 } };
    const uint32_t bin_size = htobe32((uint32_t)(size - offsetof(sealed_head, key_id)));
    memcpy(head->size, &bin_size, sizeof head->size);
    memcpy(head->key_id, ring->keys[0].id, sizeof head->key_id);
    unsigned char *const body = (unsigned char *)(head + 1);
    if (getentropy(head->salt, sizeof head->salt) != 0 ||
        !transform(&ring->keys[0], place, head, *bytes, body, body + bytes->size, true))
        return idem_error_set(error, IDEM_ERR_MEMORY, "OpenSSL cannot seal the record");
    *bytes = (idem_bytes){ (const unsigned char *)head, size };
    return IDEM_OK;
}

idem_status idem_unseal(const idem_keyring *ring, idem_seal_place place, idem_bytes *bytes,
                        idem_arena *memory, idem_error *error)
{
    if (!idem_is_sealed(*bytes))
        return IDEM_OK;
    if (bytes->size < sizeof(sealed_head) + TAG_SIZE)
        return idem_error_set(error, IDEM_ERR_STORE, "the sealed record is cut short");
    const sealed_head *const head = (const sealed_head *)bytes->data;
    const idem_bytes body = { bytes->data + sizeof *head, bytes->size - sizeof *head - TAG_SIZE };
    unsigned char *const opened = idem_arena_take(memory, body.size);
    if (!opened)
        return idem_error_no_memory(error);
    unsigned char tag[TAG_SIZE];
    memcpy(tag, body.data + body.size, sizeof tag);

    bool has_key = false;
    for (const idem_seal_key *key = ring->keys; key < ring->keys + ring->count; key++) {
        if (memcmp(key->id, head->key_id, sizeof key->id) != 0)
            continue;
        has_key = true;
        if (transform(key, place, head, body, opened, tag, false)) {
            *bytes = (idem_bytes){ opened, body.size };
            return IDEM_OK;
        }
    }
    char key_id[2 * sizeof head->key_id + 1];
    idem_hex_write(key_id, head->key_id, sizeof head->key_id);
    return idem_error_set(error, IDEM_ERR_STORE,
                          has_key ? "the record that seal key %s sealed has been changed or moved"
                                  : "the record is sealed with key %s, which is not among the seal "
                                    "keys",
                          key_id);
}
