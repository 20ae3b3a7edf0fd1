/* Cases for the methods that operators and housekeeping use. */
#include "store/conformance/cases.h"

#include <string.h>

static bool has_purge(const idem_store_methods *methods)
{
    return methods->purge != NULL;
}

static bool has_list(const idem_store_methods *methods)
{
    return methods->list != NULL;
}

static bool has_check(const idem_store_methods *methods)
{
    return methods->check != NULL;
}

static void fill(idem_trial *trial, size_t count)
{
    for (size_t i = 0; i < count; i++)
        idem_trial_key_in(trial, (idem_trial_state)(i % IDEM_TRIAL_STATES));
    idem_trial_let_time_pass(trial);
}

static size_t purge_up_to(idem_trial *trial, size_t limit)
{
    size_t removed = 0;
    idem_error error = { 0 };
    if (!trial->failed &&
        trial->methods->purge(trial->connection, limit, &removed, &error) != IDEM_OK)
        idem_trial_fail(trial, "`purge` failed: %s", error.message);
    /* The limit is there to keep a server free, and an immediate store has none. */
    if (removed > limit && !trial->methods->immediate)
        idem_trial_fail(trial, "`purge` removed %zu records with a limit of %zu", removed, limit);
    return removed;
}

static void purge_takes_only_expired(idem_trial *trial)
{
    /* A bus that shares the store may get there first, but not every time. */
    enum { TRIES = 10 };
    size_t removed = 0;
    for (unsigned i = 0; i < TRIES && removed == 0; i++) {
        fill(trial, 3 * IDEM_TRIAL_STATES);
        removed = purge_up_to(trial, 2);
        purge_up_to(trial, IDEM_TRIAL_CAPACITY);
        idem_trial_audit(trial);
    }
    if (removed == 0)
        idem_trial_fail(trial, "`purge` never removed an expired record");
}

typedef struct listing {
    idem_trial *trial;
    size_t visits;
    bool stop;
    bool seen[IDEM_TRIAL_CAPACITY];
} listing;

static bool is_unfinished(const idem_trial *trial, const idem_trial_key *key)
{
    return key->stored && key->record.state != IDEM_RECORD_DONE &&
           key->record.expires_at_ms > trial->model_ms;
}

static bool visit_record(void *context, const idem_digest *id, const idem_record *record,
                         int64_t now_ms)
{
    listing *const list = context;
    idem_trial *const trial = list->trial;
    list->visits++;
    for (size_t i = 0; i < trial->key_count; i++) {
        const idem_trial_key *const key = &trial->keys[i];
        if (key->id.bytes[0] != id->bytes[0] || memcmp(&key->id, id, sizeof *id) != 0)
            continue;
        list->seen[i] = true;
        const char *const field = idem_trial_difference(trial, &key->record, record, now_ms, true);
        if (!is_unfinished(trial, key))
            idem_trial_fail(trial, "`list` visited a record that is done or expired");
        else if (field)
            idem_trial_fail(trial, "`list` gave a record with the wrong `%s`", field);
    }
    return !list->stop;
}

static void list_into(listing *list)
{
    idem_trial *const trial = list->trial;
    idem_error error = { 0 };
    if (!trial->failed &&
        trial->methods->list(trial->connection, visit_record, list, &error) != IDEM_OK)
        idem_trial_fail(trial, "`list` failed: %s", error.message);
}

static void list_gives_unfinished(idem_trial *trial)
{
    /* Enough to take several steps. */
    fill(trial, 10 * IDEM_TRIAL_STATES);
    while (trial->key_count < IDEM_TRIAL_CAPACITY * 2 / 3)
        idem_trial_key_in(trial, IDEM_TRIAL_LIVE);
    idem_trial_send(trial);

    listing list = { .trial = trial };
    list_into(&list);
    for (size_t i = 0; i < trial->key_count; i++)
        if (is_unfinished(trial, &trial->keys[i]) && !list.seen[i])
            idem_trial_fail(trial, "`list` missed an unfinished record");
}

static void list_stops(idem_trial *trial)
{
    fill(trial, 2 * IDEM_TRIAL_STATES);
    listing list = { .trial = trial, .stop = true };
    list_into(&list);
    if (list.visits != 1)
        idem_trial_fail(trial, "`list` made %zu visits when told to stop at the first",
                        list.visits);
    idem_trial_audit(trial);
}

static void visit_finding(void *context, const idem_finding *finding)
{
    if (!finding->setting || !*finding->setting || !finding->value ||
        (finding->risk && !*finding->risk))
        idem_trial_fail(context, "`check` gave a finding that lacks its setting, value or risk");
}

static void check_reports(idem_trial *trial)
{
    idem_error error = { 0 };
    if (trial->methods->check(trial->connection, visit_finding, trial, &error) != IDEM_OK)
        idem_trial_fail(trial, "`check` failed: %s", error.message);
}

const idem_case idem_upkeep_cases[] = {
    { "purge/takes_only_expired_records", purge_takes_only_expired, has_purge },
    { "list/gives_every_unfinished_record", list_gives_unfinished, has_list },
    { "list/stops_when_told", list_stops, has_list },
    { "check/gives_whole_findings", check_reports, has_check },
    { 0 },
};
