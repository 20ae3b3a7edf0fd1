/* Cases for the methods that operators and housekeeping use. */
#include "store/conformance/harness.h"

#include "store/listing.h"

#include <string.h>

static void fill(idem_test *test, size_t count)
{
    for (size_t i = 0; i < count; i++)
        idem_test_key_in(test, (idem_test_state)(i % IDEM_TEST_STATES));
    idem_test_let_time_pass(test);
}

static size_t purge_up_to(idem_test *test, size_t limit)
{
    size_t removed = 0;
    idem_error error = { 0 };
    if (!test->failed && test->methods->purge(test->connection, limit, &removed, &error) != IDEM_OK)
        idem_test_fail(test, "`purge` failed: %s", error.message);
    /* The limit is there to keep a server free, and an immediate store has none. */
    if (removed > limit && !test->methods->immediate)
        idem_test_fail(test, "`purge` removed %zu records with a limit of %zu", removed, limit);
    return removed;
}

static void purge_takes_only_expired(idem_test *test)
{
    /* A bus that shares the store may get there first, but not every time. */
    enum { TRIES = 10 };
    size_t removed = 0;
    for (unsigned i = 0; i < TRIES && removed == 0; i++) {
        fill(test, 3 * IDEM_TEST_STATES);
        removed = purge_up_to(test, 2);
        purge_up_to(test, IDEM_TEST_CAPACITY);
        idem_test_check_all(test);
    }
    if (removed == 0)
        idem_test_fail(test, "`purge` never removed an expired record");
}

typedef struct listing {
    idem_test *test;
    size_t visits;
    bool recoverable_only, stop;
    bool seen[IDEM_TEST_CAPACITY];
} listing;

static const char *method_of(const listing *list)
{
    return list->recoverable_only ? "list_recoverable" : "list";
}

static bool belongs(const listing *list, const idem_test_key *key)
{
    return key->stored &&
           idem_listing_shows(list->recoverable_only, &key->record, list->test->model_ms);
}

static bool visit_record(void *context, const idem_digest *id, const idem_record *record,
                         int64_t now_ms)
{
    listing *const list = context;
    idem_test *const test = list->test;
    list->visits++;
    for (size_t i = 0; i < test->key_count; i++) {
        const idem_test_key *const key = &test->keys[i];
        if (key->id.bytes[0] != id->bytes[0] || memcmp(&key->id, id, sizeof *id) != 0)
            continue;
        list->seen[i] = true;
        if (!belongs(list, key)) {
            idem_test_fail(test, "`%s` visited a record that is %sdone or expired", method_of(list),
                           list->recoverable_only ? "not recoverable, " : "");
            continue;
        }
        idem_record wanted = key->record;
        if (list->recoverable_only && record->outcome.size == IDEM_DETAILS_HEAD_SIZE)
            wanted.outcome.size = IDEM_DETAILS_HEAD_SIZE;
        const char *const field = idem_test_difference(test, &wanted, record, now_ms, true);
        if (field)
            idem_test_fail(test, "`%s` gave a record with the wrong `%s`", method_of(list), field);
    }
    return !list->stop;
}

static void list_into(listing *list)
{
    idem_test *const test = list->test;
    idem_error error = { 0 };
    if (!test->failed &&
        (list->recoverable_only ? test->methods->list_recoverable : test->methods->list)(
            test->connection, visit_record, list, &error) != IDEM_OK)
        idem_test_fail(test, "`%s` failed: %s", method_of(list), error.message);
}

void idem_test_check_list(idem_test *test, bool recoverable_only)
{
    listing list = { .test = test, .recoverable_only = recoverable_only };
    list_into(&list);
    for (size_t i = 0; i < test->key_count; i++)
        if (belongs(&list, &test->keys[i]) && !list.seen[i])
            idem_test_fail(test, "`%s` missed an unfinished record", method_of(&list));
}

static void list_gives_unfinished(idem_test *test)
{
    /* Enough to take several steps. */
    fill(test, 10 * IDEM_TEST_STATES);
    while (test->key_count < IDEM_TEST_CAPACITY * 2 / 3)
        idem_test_key_in(test, IDEM_TEST_LIVE);
    idem_test_send(test);
    idem_test_check_list(test, false);
}

static void list_stops(idem_test *test)
{
    fill(test, 2 * IDEM_TEST_STATES);
    listing list = { .test = test, .stop = true };
    list_into(&list);
    if (list.visits != 1)
        idem_test_fail(test, "`list` made %zu visits when told to stop at the first", list.visits);
    idem_test_check_all(test);
}

static void visit_finding(void *context, const idem_finding *finding)
{
    if (!finding->setting || !*finding->setting || !finding->value ||
        (finding->risk && !*finding->risk))
        idem_test_fail(context, "`check` gave a finding that lacks its setting, value or risk");
}

static void check_reports(idem_test *test)
{
    idem_error error = { 0 };
    if (test->methods->check(test->connection, visit_finding, test, &error) != IDEM_OK)
        idem_test_fail(test, "`check` failed: %s", error.message);
}

const idem_case idem_maintenance_cases[] = {
    { "purge/takes_only_expired_records", .run = purge_takes_only_expired },
    { "list/gives_every_unfinished_record", .run = list_gives_unfinished },
    { "list/stops_when_told", .run = list_stops },
    { "check/gives_whole_findings", .run = check_reports },
    { 0 },
};
