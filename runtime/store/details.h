/* The head of an unfinished record's details: what the rules of a record need of them. */
#pragma once

#include <idem/store.h>

#include <endian.h>
#include <string.h>

enum { IDEM_DETAILS_VERSION = 1, IDEM_ANCESTORS_MAX = 4, IDEM_ANCESTOR_SIZE = 8 };

/* How the ids start of the records that a step is nested in, nearest first; the rest is zero. */
typedef struct idem_ancestors {
    unsigned char ids[IDEM_ANCESTORS_MAX][IDEM_ANCESTOR_SIZE];
} idem_ancestors;

typedef struct idem_details_head {
    bool present;
    bool recoverable;
    uint8_t crashes; /* lapsed leases that have been taken over */
    uint8_t max_crashes;
    uint32_t name_space; /* a digest of the bus's */
    uint64_t ttl_ms;     /* the command's */
    idem_ancestors ancestors;
} idem_details_head;

/* Zeroed for a record without details, or with those of a later release. */
static inline idem_details_head idem_details_head_of(const idem_record *record)
{
    const unsigned char *const at = record->outcome.data;
    if (record->state == IDEM_RECORD_DONE || record->outcome.size < IDEM_DETAILS_HEAD_SIZE ||
        at[0] != IDEM_DETAILS_VERSION)
        return (idem_details_head){ 0 };
    uint32_t name_space;
    uint64_t ttl_ms;
    memcpy(&name_space, at + 4, sizeof name_space);
    memcpy(&ttl_ms, at + 8, sizeof ttl_ms);
    idem_details_head head = {
        .present = true,
        .recoverable = at[1] != 0,
        .crashes = at[2],
        .max_crashes = at[3],
        .name_space = be32toh(name_space),
        .ttl_ms = be64toh(ttl_ms),
    };
    memcpy(&head.ancestors, at + 16, sizeof head.ancestors);
    return head;
}

static inline void idem_details_head_write(unsigned char at[IDEM_DETAILS_HEAD_SIZE],
                                           const idem_details_head *head)
{
    const uint32_t name_space = htobe32(head->name_space);
    const uint64_t ttl_ms = htobe64(head->ttl_ms);
    at[0] = IDEM_DETAILS_VERSION;
    at[1] = head->recoverable;
    at[2] = head->crashes;
    at[3] = head->max_crashes;
    memcpy(at + 4, &name_space, sizeof name_space);
    memcpy(at + 8, &ttl_ms, sizeof ttl_ms);
    memcpy(at + 16, &head->ancestors, sizeof head->ancestors);
}
