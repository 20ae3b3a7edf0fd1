/*
 * A stand-in for a bank, in memory that forked processes share. It sometimes times out, before or
 * after it has paid. A request reaches it at once or never, so its "not paid" is final.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum bank_answer { BANK_PAID, BANK_NOT_PAID, BANK_TIMED_OUT } bank_answer;

typedef struct bank_totals {
    int64_t payments;
    int64_t repeated; /* those whose reference had been paid before */
    int64_t cents;
    int64_t timeouts;
} bank_totals;

bool bank_open(void);

/* It pays to German accounts only. */
bank_answer bank_pay(const char *reference, const char *iban, int64_t cents);
bank_answer bank_look_up(const char *reference);

/* Once nobody is paying. */
bank_totals bank_close(void);
