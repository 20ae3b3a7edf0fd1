/* Record ids and fingerprints. Both are part of the stored format. */
#pragma once

#include <idem/map.h>
#include <idem/store.h>

typedef enum idem_record_kind {
    IDEM_RECORD_OF_COMMAND = 1,
    IDEM_RECORD_OF_HTTP,
    IDEM_RECORD_OF_EVENT,
} idem_record_kind;

/*
 * A record's address. Scope and key parts are bytes; a command's string is its text and an
 * integer its decimal digits, so that an operator can name a record without the tables.
 */
typedef struct idem_address {
    idem_record_kind kind;
    const char *name_space;
    const char *name;
    const idem_bytes *scopes;
    size_t scope_count;
    const idem_bytes *keys;
    size_t key_count;
} idem_address;

/* The id for these very bytes. */
idem_digest idem_record_id(const idem_address *address);

/* The id for its keys in their canonical form. */
idem_digest idem_canonical_record_id(const idem_address *address);

/* What a build with an IDEM_FORMERLY key made of a dispatch. Other dispatches may share its id. */
typedef struct idem_former {
    idem_digest id;
    idem_digest fingerprint;
    const struct idem_former *next;
} idem_former;

typedef struct idem_identity {
    idem_digest id;
    idem_digest fingerprint;
    bool is_of_payload_alone; /* the fingerprint is a command's, and covers no function's key */

    /* What an earlier build made of the same dispatch, if that had another id. */
    bool has_former;
    idem_digest former_id;
    idem_digest former_fingerprint;

    const idem_former *formers; /* in the scratch memory of the dispatch */
} idem_identity;

/*
 * Identify a keyed command. `function_key` is what its key function returned, or NULL with the
 * field strategy. Returns IDEM_ERR_KEY_MISSING, IDEM_ERR_KEY_INVALID, IDEM_ERR_MEMORY, or
 * IDEM_ERR_ARGUMENT as idem_encode() does. It allocates only from `scratch`. `store` is NULL, or
 * has a `prefetch` method, which is called before the payload is hashed.
 */
idem_status idem_identify(const idem_command *command, const void *payload, const char *name_space,
                          const char *function_key, idem_store *store, idem_arena *scratch,
                          idem_identity *identity, idem_error *error);

/*
 * After idem_identify(), add what `former` makes of the same payload, with the key that its own
 * function returned. It adds nothing if the payload lacks that key: no such build could have run
 * it.
 */
idem_status idem_identify_former(const idem_command *command, const idem_former_key *former,
                                 const void *payload, const char *name_space,
                                 const char *function_key, idem_arena *scratch,
                                 idem_identity *identity, idem_error *error);

/* The digest behind idem_derive_key(). */
idem_digest idem_derived_digest(const idem_digest *id, const char *step);

enum { IDEM_DERIVED_KEY_SIZE = 2 * sizeof(idem_digest) + 1 };

/* Write that digest in hex, with a NUL, and return `text`. `text` and `step` may be NULL. */
const char *idem_derived_key(char *text, const idem_digest *id, const char *step);
