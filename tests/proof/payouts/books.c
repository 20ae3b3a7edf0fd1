#include "books.h"

#include "support/process.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { PAYMENT_BITS = 8, PAYMENT_MASK = (1 << PAYMENT_BITS) - 1, DEFAULT_MAX_CRASHES = 10 };

books *books_new(uint32_t capacity, uint64_t seed)
{
    books *const made = test_shared_memory(sizeof *made + capacity * sizeof(account));
    made->capacity = capacity;
    made->poison = UINT32_MAX;
    made->dice = seed;
    return made;
}

void books_free(books *kept)
{
    munmap(kept, sizeof *kept + kept->capacity * sizeof(account));
}

bool bank_pay(account *to, uint32_t attempt)
{
    uint32_t found = to->bank;
    while (attempt >= found >> PAYMENT_BITS)
        if (atomic_compare_exchange_strong(&to->bank, &found, found + 1))
            return true;
    return false;
}

bool bank_has_paid(account *to, uint32_t attempt)
{
    uint32_t found = to->bank;
    while (attempt > found >> PAYMENT_BITS &&
           !atomic_compare_exchange_strong(&to->bank, &found,
                                           attempt << PAYMENT_BITS | (found & PAYMENT_MASK)))
        continue;
    return (found & PAYMENT_MASK) > 0;
}

static bool count_record(void *context, const idem_digest *id, const idem_record *record,
                         int64_t now_ms)
{
    (void)id;
    backlog *const found = context;
    if (idem_record_is_parked(record, now_ms))
        found->parked++;
    else if (idem_record_is_recoverable(record))
        found->unfinished++;
    return true;
}

backlog backlog_of(idem_connection *connection)
{
    backlog found = { 0 };
    idem_error error;
    return connection->store->methods->list(connection, count_record, &found, &error) == IDEM_OK
               ? found
               : (backlog){ SIZE_MAX, SIZE_MAX };
}

static const char *fault_of(const books *kept, uint32_t number)
{
    const account *const each = &kept->accounts[number];
    const uint32_t payments = each->bank & PAYMENT_MASK;
    if (each->broken)
        return each->broken;
    if (payments > 1)
        return "it was paid twice";
    if (each->disowned && each->owed && !kept->claims_may_repeat)
        return "it ran, though its client was told that nothing happened";
    if (number == kept->poison)
        return kept->poison_runs > DEFAULT_MAX_CRASHES ? "it crashed past the limit" : NULL;
    if (each->owed && payments == 0 && !bank_refuses(number))
        return "it was claimed and never paid";
    if (each->owed && !each->is_lone && (!each->runs[STEP_RESERVE] || !each->runs[STEP_RECORD]))
        return "one of its steps never ran";
    return NULL;
}

bool books_audit(const books *kept, backlog left, payout_tally *seen, FILE *out)
{
    const size_t poisons = kept->poison != UINT32_MAX;
    bool right = left.unfinished == 0 && left.parked == poisons;
    if (!right)
        fprintf(out, "%zu records are in doubt, and %zu are parked instead of %zu.\n",
                left.unfinished, left.parked, poisons);
    for (uint32_t number = 0; number < kept->sent && number < kept->capacity; number++) {
        const account *const each = &kept->accounts[number];
        const char *const fault = fault_of(kept, number);
        if (fault) {
            fprintf(out, "Payout %u is wrong: %s. Its steps ran %u, %u and %u times.\n", number,
                    fault, each->runs[0], each->runs[1], each->runs[2]);
            return false;
        }
        seen->payouts++;
        seen->paid += each->bank & PAYMENT_MASK;
        seen->refused += each->owed && bank_refuses(number) && number != kept->poison;
        seen->disowned += each->disowned;
    }
    seen->recovered_runs += kept->recovered_runs;
    seen->questions += kept->questions;
    seen->parked += left.parked;
    return right;
}

void payout_tally_print(const payout_tally *seen, FILE *out)
{
    fprintf(out,
            "  %12" PRIu64 " payouts sent, and never retried\n"
            "  %12" PRIu64 " paid, once each\n"
            "  %12" PRIu64 " refused by the bank\n"
            "  %12" PRIu64 " whose clients were told that nothing happened\n"
            "  %12" PRIu64 " runs of handlers under a recovery\n"
            "  %12" PRIu64 " questions to the bank\n"
            "  %12" PRIu64 " payloads that always crash, all parked\n",
            seen->payouts, seen->paid, seen->refused, seen->disowned, seen->recovered_runs,
            seen->questions, seen->parked);
}
