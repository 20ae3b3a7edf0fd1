/*
 * A database, and the least that prepared statements can do to keep records in it: in a table
 * `bare` like idem's, at the same durability, with no digest, lease, codec or timeout.
 */
#pragma once

#include <idem/idem.h>

typedef struct database {
    /* Returns a URL to which a parameter can be appended. */
    const char *(*start)(void);
    void (*stop)(void);

    /* Call once the table `bare` exists. */
    void (*prepare)(void);

    /* Put `count` more finished records in a table. */
    void (*fill)(const char *table, int count);

    /* Each step takes one transaction, for `count` keys from `first`. */
    void (*claim_and_complete)(uint64_t first, int count);
    void (*read)(uint64_t first, int count);

    /* Claim, insert a booking and complete, in one transaction. */
    void (*transact)(uint64_t number);

    /* Insert that booking from a handler. */
    void (*book)(idem_call *call);
} database;

extern const database sqlite_database, postgresql_database, pgbouncer_database;

#define BOOKING "INSERT INTO bookings VALUES (1)"
#define OUTCOME "twenty bytes of data"

/* Spread out like real ids. */
static inline idem_digest id_of(uint64_t number)
{
    idem_digest id;
    for (size_t i = 0; i < sizeof id; i++)
        id.bytes[i] = (unsigned char)(number * UINT64_C(0x9e3779b97f4a7c15) >> (56 - i % 8 * 8));
    return id;
}

/* It grows with the key, as real ones do with time, and lies far ahead. */
static inline int64_t expiry_of(uint64_t number)
{
    return INT64_C(4000000000000) + (int64_t)number;
}
