/* The suite is worth only as much as the broken stores that it turns away. */
#include "flawed.h"

#include <criterion/criterion.h>
#include <idem/conformance.h>
#include <string.h>

static void expect_pass(void *context, const idem_case_report *report)
{
    (void)context;
    const bool applies = strncmp(report->name, "outbox/", 7) != 0; /* tests/outbox has those */
    cr_expect_eq(report->result, applies ? IDEM_CASE_PASSED : IDEM_CASE_SKIPPED, "%s: %s",
                 report->name, report->cause);
}

Test(conformance, a_sound_store_passes_every_case_and_is_left_empty)
{
    idem_store *const store = flawed_store_open(FLAW_NONE);
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.visitor = expect_pass;
    cr_expect_eq(idem_conformance_run(store, &options, NULL), IDEM_OK);
    cr_expect_eq(flawed_store_size(store), 0);
    store->methods->close(store);
}

static void expect_caught(flaw chosen, const char *by, const char *cause)
{
    idem_store *const store = flawed_store_open(chosen);
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.only = by;
    idem_error error;
    cr_expect_eq(idem_conformance_run(store, &options, &error), IDEM_ERR_STORE, "%s", cause);
    cr_expect(strstr(error.message, by) == error.message && strstr(error.message, cause),
              "wanted \"%s\", got \"%s\"", cause, error.message);
    store->methods->close(store);
}

Test(conformance, catches_a_store_that_does_not_work)
{
    expect_caught(FLAW_NEVER_ANSWERS, "rules/claim", "was answered UNKNOWN, not GRANTED");
    expect_caught(FLAW_UNREACHABLE, "race/one_takeover", "not GRANTED: no route to the toy");
}

Test(conformance, catches_broken_rules)
{
    expect_caught(FLAW_ANYONE_RELEASES, "rules/release",
                  "RELEASE on another's pending record (attempt 1, written by CLAIM) was "
                  "answered GRANTED, not NOT_OWNER");
    expect_caught(FLAW_RESENT_CLAIM_REFUSED, "rules/claim", "PENDING, not GRANTED");
    expect_caught(FLAW_ALWAYS_TAKES_OVER, "rules/claim", "another's lapsed record");
    expect_caught(FLAW_TAKEOVER_IGNORES_PAYLOAD, "rules/claim", "wrong `fingerprint`");
    expect_caught(FLAW_TAKEOVER_RESTARTS_COUNT, "rules/takeover", "wrong `attempt`");
    expect_caught(FLAW_RELEASE_FORGETS_DOUBT, "rules/release", "written by RELEASE");
    expect_caught(FLAW_COMPLETION_OVERWRITES, "rules/complete", "wrong `expires_at_ms`");
    expect_caught(FLAW_COMPLETION_NEEDS_RECORD, "rules/complete", "written by COMPLETE");
    expect_caught(FLAW_RENEWAL_NOT_WRITTEN, "rules/renew", "written by RENEW");
    expect_caught(FLAW_FORGET_ALWAYS_FORCED, "rules/forget", "GRANTED, not PENDING");
    expect_caught(FLAW_FORGET_IGNORES_OWNER, "rules/forget", "PENDING, not NOT_OWNER");
}

Test(conformance, catches_wrong_times)
{
    expect_caught(FLAW_NEVER_EXPIRES, "time/record_lasts", "a TTL of 120 ms had not ended");
    expect_caught(FLAW_EXPIRED_BLOCKS_CLAIM, "rules/claim", "expired");
    expect_caught(FLAW_CLAIM_DIES_WITH_LEASE, "time/lease_lasts", "NO_RECORD, not GRANTED");
    expect_caught(FLAW_LEASE_FROM_CALLERS_TTL, "time/callers", "wrong `lease_until_ms`");
    expect_caught(FLAW_RENEWAL_RESETS_AGE, "time/lease_lasts", "RENEW changed");
    expect_caught(FLAW_32_BIT_TTL, "values/durations", "wrong `expires_at_ms`");
}

Test(conformance, catches_mangled_values)
{
    expect_caught(FLAW_OWNER_AS_DOUBLE, "values/every_bit", "wrong `owner`");
    expect_caught(FLAW_16_BIT_ATTEMPT, "values/high_attempts", "wrong `attempt`");
    expect_caught(FLAW_SHORT_IDS, "values/every_byte", "PENDING, not GRANTED");
    expect_caught(FLAW_OUTCOME_AS_TEXT, "values/empty_and_binary", "wrong `outcome`");
    expect_caught(FLAW_OUTCOME_NOT_COPIED, "values/empty_and_binary", "wrong `outcome`");
    expect_caught(FLAW_OUTCOME_CAPPED, "values/largest", "wrong `outcome`");
    expect_caught(FLAW_NAME_CUT, "values/names", "wrong `name`");
}

Test(conformance, catches_disorder_and_races)
{
    expect_caught(FLAW_CLAIMS_GO_FIRST, "arrays/one_id", "was answered");
    expect_caught(FLAW_ARRAY_CAPPED, "arrays/thousands", "UNKNOWN, not GRANTED");
    expect_caught(FLAW_NOT_ATOMIC, "race/one_takeover", "both granted");
}

Test(conformance, catches_broken_optional_groups)
{
    expect_caught(FLAW_COLLECTS_TWICE, "submit/thousands", "twice");
    expect_caught(FLAW_EXECUTE_OVERTAKEN, "submit/execute", "not in flight");
    expect_caught(FLAW_OPEN_KEY_NOT_HELD, "transactions/open_one", "GRANTED, not LOCKED");
    expect_caught(FLAW_KEEPS_REJECTED_WRITES, "transactions/levels", "DONE, not NO_RECORD");
    expect_caught(FLAW_KEEPS_REJECTED_WRITES, "transactions/abandon", "DONE, not NO_RECORD");
    expect_caught(FLAW_PURGE_TAKES_LAPSED, "purge/", "NO_RECORD, not PENDING");
    expect_caught(FLAW_PURGE_DOES_NOTHING, "purge/", "never removed");
    expect_caught(FLAW_PURGE_UNBOUNDED, "purge/", "with a limit of 2");
    expect_caught(FLAW_LISTS_DONE, "list/gives", "done or expired");
    expect_caught(FLAW_LISTS_ONE_PAGE, "list/gives", "missed");
    expect_caught(FLAW_LIST_CANNOT_STOP, "list/stops", "told to stop");
    expect_caught(FLAW_FINDING_WITHOUT_VALUE, "check/", "lacks");
    expect_caught(FLAW_CHILD_DIES, "fork/", "the child crashed");
    expect_caught(FLAW_CHILD_CUT_OFF, "fork/", "in the child, CLAIM");
}

Test(conformance, catches_lost_details)
{
    expect_caught(FLAW_DETAILS_DROPPED, "details/every", "wrong `outcome`");
    expect_caught(FLAW_DETAILS_NOT_KEPT, "details/small", "wrong `outcome`");
    expect_caught(FLAW_RESUMES_ANYTHING, "details/every", "GRANTED, not NO_RECORD");
    expect_caught(FLAW_OMITS_LIVE_RECOVERABLE, "details/recoverable", "missed an unfinished");
}

Test(conformance, a_store_from_before_details_passes_without_them)
{
    idem_store *const store = flawed_store_open(FLAW_DETAILS_DROPPED);
    idem_store_methods methods = *store->methods;
    methods.size = offsetof(idem_store_methods, sharded);
    store->methods = &methods;
    cr_expect_eq(idem_conformance_run(store, NULL, NULL), IDEM_OK);
    methods.close(store);
}

static void count_failure(void *context, const idem_case_report *report)
{
    *(size_t *)context += report->result == IDEM_CASE_FAILED;
}

Test(conformance, carries_on_and_cleans_up_after_a_failure)
{
    idem_store *const store = flawed_store_open(FLAW_ALWAYS_TAKES_OVER);
    size_t failures = 0;
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.visitor = count_failure;
    options.context = &failures;
    options.only = "arrays/";
    cr_expect_eq(idem_conformance_run(store, &options, NULL), IDEM_ERR_STORE);
    cr_expect_eq(failures, 2);
    cr_expect_eq(flawed_store_size(store), 0);
    store->methods->close(store);
}
