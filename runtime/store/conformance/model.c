#include "store/conformance/model.h"

#include "base/clock.h"
#include "base/error.h"

#include <stdio.h>
#include <string.h>

/* For coarse or stepping clocks. The durations that cases tell apart differ by minutes. */
enum { CLOCK_SLACK_MS = 2000 };

static const char *const kind_names[] = {
    "CLAIM", "COMPLETE", "RELEASE", "ABANDON", "RENEW", "PEEK", "FORGET",
};

void idem_test_fail(idem_test *test, const char *format, ...)
{
    if (test->failed)
        return;
    test->failed = true;
    va_list arguments;
    va_start(arguments, format);
    idem_error_vset(&test->failure, IDEM_ERR_STORE, format, arguments);
    va_end(arguments);
}

static const char *verdict_name(idem_verdict verdict)
{
    static const char *const names[] = {
        "UNKNOWN", "NOT_APPLIED", "GRANTED", "PENDING", "DONE", "LOCKED", "NOT_OWNER", "NO_RECORD",
    };
    return (size_t)verdict < sizeof names / sizeof *names ? names[verdict] : "nonsense";
}

static const char *flag_of(const idem_op *op)
{
    return op->resumes     ? " with resumes"
           : op->take_over ? " with take_over"
           : op->force     ? " with force"
                           : "";
}

void idem_test_wrong_verdict(idem_test *test, const idem_op *op, const char *situation,
                             idem_verdict wanted)
{
    const char *const message = op->error->message;
    idem_test_fail(test, "%s%s on %s was answered %s, not %s%s%s", kind_names[op->kind],
                   flag_of(op), situation, verdict_name(op->verdict), verdict_name(wanted),
                   *message ? ": " : "", message);
}

static bool same_time(const idem_test *test, int64_t wanted_ms, int64_t got_ms, int64_t now_ms)
{
    /* Unsigned, as a wrong answer may be any number. */
    const int64_t early_ms =
        (int64_t)((uint64_t)(wanted_ms - test->model_ms) - ((uint64_t)got_ms - (uint64_t)now_ms));
    return early_ms >= -CLOCK_SLACK_MS &&
           early_ms <= idem_now_ms() - test->started_ms + CLOCK_SLACK_MS;
}

static bool same_bytes(idem_bytes a, idem_bytes b)
{
    return a.size == b.size && (a.size == 0 || (b.data && memcmp(a.data, b.data, a.size) == 0));
}

const char *idem_test_difference(const idem_test *test, const idem_record *wanted,
                                 const idem_record *got, int64_t now_ms, bool whole)
{
    if (got->format != wanted->format)
        return "format";
    if (got->state != wanted->state)
        return "state";
    if (got->attempt != wanted->attempt)
        return "attempt";
    if (got->owner != wanted->owner)
        return "owner";
    if (memcmp(&got->fingerprint, &wanted->fingerprint, sizeof got->fingerprint) != 0)
        return "fingerprint";
    if (!got->name || strcmp(got->name, wanted->name) != 0)
        return "name";
    if (whole && !same_time(test, wanted->expires_at_ms, got->expires_at_ms, now_ms))
        return "expires_at_ms";
    if (!same_bytes(wanted->outcome, got->outcome))
        return "outcome";
    if (wanted->state == IDEM_RECORD_DONE)
        return NULL;
    if ((whole || wanted->outcome.size > 0) &&
        !same_time(test, wanted->claimed_at_ms, got->claimed_at_ms, now_ms))
        return "claimed_at_ms";
    if (wanted->state == IDEM_RECORD_PENDING &&
        (!same_time(test, wanted->lease_until_ms, got->lease_until_ms, now_ms) ||
         (idem_record_is_abandoned(wanted, test->model_ms) &&
          !idem_record_is_abandoned(got, now_ms))))
        return "lease_until_ms";
    return NULL;
}

static void describe(const idem_test *test, const idem_test_key *key, uint64_t owner, char *text,
                     size_t size)
{
    const idem_record *const record = &key->record;
    if (!key->stored) {
        snprintf(text, size, "no record%s%s", record->attempt ? " after " : "",
                 record->attempt ? kind_names[key->last_change] : "");
        return;
    }
    const char *const state = record->state == IDEM_RECORD_DONE                  ? "done"
                              : record->state == IDEM_RECORD_ABANDONED           ? "abandoned"
                              : idem_record_is_abandoned(record, test->model_ms) ? "lapsed"
                                                                                 : "pending";
    snprintf(text, size, "%s %s%s record (attempt %u, written by %s)",
             record->owner == owner ? "its own" : "another's",
             record->expires_at_ms <= test->model_ms ? "expired " : "", state,
             (unsigned)record->attempt, kind_names[key->last_change]);
}

void idem_test_check(idem_test *test, idem_test_key *key, const idem_op *request,
                     const idem_op *answered)
{
    idem_error error = { 0 };
    idem_op wanted = *request;
    wanted.error = &error;
    idem_record next;
    const idem_change change =
        idem_op_decide(&wanted, key->stored ? &key->record : NULL, test->model_ms, &next);
    if (error.code != IDEM_OK)
        idem_test_fail(test, "%s", error.message);

    const bool peek = request->kind == IDEM_OP_PEEK;
    const char *field = NULL;
    if ((peek || request->kind == IDEM_OP_CLAIM) && wanted.verdict != IDEM_VERDICT_NO_RECORD)
        field =
            idem_test_difference(test, &wanted.record, &answered->record, answered->now_ms, peek);
    if (answered->verdict != wanted.verdict || field) {
        char situation[96];
        describe(test, key, request->owner, situation, sizeof situation);
        if (answered->verdict != wanted.verdict)
            idem_test_wrong_verdict(test, answered, situation, wanted.verdict);
        else
            idem_test_fail(test, "%s%s on %s gave a record with the wrong `%s`",
                           kind_names[request->kind], flag_of(request), situation, field);
    }

    if (change == IDEM_CHANGE_NONE)
        return;
    key->last_change = request->kind;
    key->stored = change == IDEM_CHANGE_WRITE;
    if (key->stored)
        key->record = next;
}
