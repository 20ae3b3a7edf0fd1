/* Sealing what a record holds, so that the store cannot read it or move it to another record. */
#pragma once

#include <idem/idem.h>

enum { IDEM_SEAL_KEYS_MAX = 16 };

typedef struct idem_seal_key {
    unsigned char id[4];
    unsigned char secret[32];
} idem_seal_key;

/* The first key seals, and any opens. With none, nothing is sealed. */
typedef struct idem_keyring {
    size_t count;
    idem_seal_key keys[IDEM_SEAL_KEYS_MAX];
} idem_keyring;

/* Read the text of the `seal_keys` option, which may be NULL. No message quotes it. */
idem_status idem_keyring_read(idem_keyring *ring, const char *text, idem_error *error);

typedef enum idem_sealed_part {
    IDEM_SEALED_OUTCOME = 1,
    IDEM_SEALED_DETAILS,
    IDEM_SEALED_EVENT,
} idem_sealed_part;

/* Where sealed bytes belong. They open nowhere else. */
typedef struct idem_seal_place {
    const idem_digest *id;
    idem_sealed_part part;
} idem_seal_place;

/* Replace `*bytes` by their sealed form, in `memory`, if the ring has a key. */
idem_status idem_seal(const idem_keyring *ring, idem_seal_place place, idem_bytes *bytes,
                      idem_arena *memory, idem_error *error);

/* The reverse, if they are sealed. Returns IDEM_ERR_STORE for a missing key or changed bytes. */
idem_status idem_unseal(const idem_keyring *ring, idem_seal_place place, idem_bytes *bytes,
                        idem_arena *memory, idem_error *error);

static inline bool idem_is_sealed(idem_bytes bytes)
{
    return bytes.size >= 2 && bytes.data[0] == 0x92 && bytes.data[1] == 3;
}
