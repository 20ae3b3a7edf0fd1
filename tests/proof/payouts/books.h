/*
 * What became of each payout, as its handlers, its client and the bank saw it. Any thread or forked
 * child may write here, and may be killed while it does.
 */
#pragma once

#include <idem/store.h>

#include <stdatomic.h>
#include <stdio.h>

typedef enum payout_step { STEP_RESERVE, STEP_TRANSFER, STEP_RECORD, STEPS } payout_step;

typedef struct account {
    bool is_lone;                    /* it is a transfer, with no durable command around it */
    atomic_bool owed;                /* it has begun, and has not said that nothing happened */
    atomic_bool disowned;            /* its client was told that nothing happened */
    _Atomic uint32_t bank;           /* the payments; above them, the last attempt that asked */
    _Atomic uint32_t runs[STEPS];    /* of handlers */
    _Atomic uint32_t outcome[STEPS]; /* the run whose outcome a reply has called recorded */
    _Atomic(const char *) broken;
} account;

typedef struct books {
    uint32_t capacity;
    _Atomic uint32_t sent;   /* payouts are numbered from 0 */
    _Atomic uint32_t poison; /* the one that crashes each process that runs it */
    _Atomic uint32_t poison_runs;
    _Atomic uint32_t runs, recovered_runs, questions;
    _Atomic uint64_t dice;
    bool claims_may_repeat; /* a copy of a claim can arrive after its release */
    account accounts[];
} books;

typedef struct payout_tally {
    uint64_t payouts, paid, refused, disowned, recovered_runs, questions, parked;
} payout_tally;

books *books_new(uint32_t capacity, uint64_t seed);
void books_free(books *kept);

/*
 * The bank pays as often as it is told to. Once an attempt has asked, it turns away the requests of
 * earlier ones, which may still be on their way.
 */
static inline bool bank_refuses(uint32_t number)
{
    return number % 7 == 5;
}
bool bank_pay(account *to, uint32_t attempt);
bool bank_has_paid(account *to, uint32_t attempt);

/* The store's recoverable records. Both are SIZE_MAX if it cannot list them. */
typedef struct backlog {
    size_t unfinished; /* and not parked */
    size_t parked;
} backlog;
backlog backlog_of(idem_connection *connection);

/* Once nobody is writing: whether the promises were kept. If not, it prints what is wrong. */
bool books_audit(const books *kept, backlog left, payout_tally *seen, FILE *out);
void payout_tally_print(const payout_tally *seen, FILE *out);
