#include "bank.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAYMENTS_MAX = 1 << 22, TIMEOUT_EVERY = 7, ANSWER_US = 3000 };

typedef struct payment {
    char reference[33];
    _Atomic int64_t cents; /* set last, since its writer may be killed; until then, it is unpaid */
} payment;

static struct {
    atomic_long requests, timeouts, count;
    payment payments[PAYMENTS_MAX];
} * bank;

bool bank_open(void)
{
    bank = mmap(NULL, sizeof *bank, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return bank != MAP_FAILED;
}

static bool times_out(void)
{
    const bool late = ++bank->requests % TIMEOUT_EVERY == 0;
    bank->timeouts += late;
    return late;
}

static bank_answer answer(bool paid)
{
    usleep(ANSWER_US);
    return times_out() ? BANK_TIMED_OUT : paid ? BANK_PAID : BANK_NOT_PAID;
}

bank_answer bank_pay(const char *reference, const char *iban, int64_t cents)
{
    if (times_out())
        return BANK_TIMED_OUT;
    if (strncmp(iban, "DE", 2) != 0 || bank->count > PAYMENTS_MAX / 2)
        return answer(false);
    payment *const made = &bank->payments[bank->count++];
    snprintf(made->reference, sizeof made->reference, "%s", reference);
    made->cents = cents;
    return answer(true);
}

bank_answer bank_look_up(const char *reference)
{
    for (long i = bank->count - 1; i >= 0; i--)
        if (bank->payments[i].cents > 0 && strcmp(bank->payments[i].reference, reference) == 0)
            return answer(true);
    return answer(false);
}

static int by_reference(const void *left, const void *right)
{
    return strcmp(((const payment *)left)->reference, ((const payment *)right)->reference);
}

bank_totals bank_close(void)
{
    bank_totals totals = { .timeouts = bank->timeouts };
    qsort(bank->payments, (size_t)bank->count, sizeof(payment), by_reference);
    const payment *last = NULL;
    for (const payment *each = bank->payments; each < bank->payments + bank->count; each++) {
        if (each->cents > 0) {
            totals.payments++;
            totals.repeated += last && by_reference(last, each) == 0;
            totals.cents += each->cents;
            last = each;
        }
    }
    munmap(bank, sizeof *bank);
    return totals;
}
