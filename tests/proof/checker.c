#include "checker.h"

#include "base/common.h"
#include "support/process.h"

#include <inttypes.h>
#include <stdlib.h>

/* What is known of one event. Numbers are those of other events, or 0. */
typedef struct note {
    uint32_t run;     /* of a call: its latest. Of a claim: the one that used it */
    uint32_t settled; /* of a call: its key's `settled` when it began */
    uint32_t earlier; /* of a claim: its key's last used claim before it */
    uint32_t ended;   /* of a run: its EVENT_RAN, once that has been passed */
    bool committed;   /* of a run: now or later */
    bool tainted;     /* of a run: one that joined its transaction has abandoned its own key */
    bool closed;      /* of a claim: the end of its transaction is acknowledged, now or later */
    int64_t held_ms;  /* of a claim: it was made or renewed no earlier than this */
} note;

typedef struct key_state {
    uint32_t claimants; /* calls, and claims that were given back but may be delivered again */
    uint32_t payloads;  /* a bit for each */
    uint32_t last_claim;
    uint32_t ended[ENDINGS]; /* a bit for each payload whose run ended so, and was not undone */
    uint32_t unnoticed;      /* outcomes that the store may have, and no observer has heard of */
    bool doubted;            /* by a handler */
    idem_status last_status;
    uint32_t settled;         /* the run whose outcome a caller knows the store to have */
    uint32_t settled_at;      /* the reply that first showed it */
    uint32_t takeover_ttl_ms; /* the shortest that a takeover could have given the record */
    uint32_t forgotten_at;    /* calls that began before this bind nobody */
} key_state;

typedef struct checker {
    const event *events;
    note *notes;
    key_state *keys;
    uint32_t at;
    uint32_t outage;
    violation found;
} checker;

static const request *request_of(const checker *check, uint32_t number)
{
    const event *happened = &check->events[number];
    if (happened->kind == EVENT_CLAIM)
        happened = &check->events[check->notes[number].run];
    return &(happened->kind == EVENT_CALL ? happened : &check->events[happened->call])->request;
}

static void demand(checker *check, bool holds, int promise, const char *what)
{
    if (!holds && !check->found.promise)
        check->found = (violation){ promise, what, check->at, check->events[check->at].key };
}

static bool ended_with(const checker *check, uint32_t run, ending how)
{
    const uint32_t ended = check->notes[run].ended;
    return ended && check->events[ended].ending == how;
}

/* Whether it may have had an effect that no rollback undoes. */
static bool abandons(const checker *check, uint32_t run)
{
    return ended_with(check, run, ENDING_ABANDON) ||
           (check->notes[run].tainted &&
            (ended_with(check, run, ENDING_FAILURE) || ended_with(check, run, ENDING_STRAY)));
}

static bool ended_in_doubt(const checker *check, uint32_t run)
{
    return abandons(check, run) || ended_with(check, run, ENDING_STRAY);
}

/* The run whose transaction a call or a run has joined, or 0. Only its parent's will do. */
static uint32_t joined_run(const checker *check, uint32_t number)
{
    const request *const asked = request_of(check, number);
    return asked->transactional && asked->parent && request_of(check, asked->parent)->transactional
               ? asked->parent
               : 0;
}

static uint32_t outermost_run(const checker *check, uint32_t number)
{
    while (joined_run(check, number))
        number = joined_run(check, number);
    return number;
}

static bool is_undone_by_parent(const checker *check, uint32_t run)
{
    return joined_run(check, run) && !check->notes[joined_run(check, run)].committed;
}

/* A transaction that takes back all else still leaves the handler's own doubt on record. */
static bool leaves_key_free(const checker *check, uint32_t run)
{
    const request *const asked = request_of(check, run);
    if (!asked->transactional)
        return ended_with(check, run, ENDING_FAILURE);
    return !check->notes[run].committed &&
           (!abandons(check, run) || asked->rerun ||
            !check->notes[check->events[run].claim].closed || is_undone_by_parent(check, run));
}

/* To forget an attempt is to forget whatever its owner, if it was only stalled, goes on to do. */
static bool is_forgotten(const checker *check, uint32_t run)
{
    return check->events[run].call < check->keys[request_of(check, run)->key].forgotten_at;
}

/* An outcome is written after its run has ended, and is kept for a TTL from then. */
static int64_t kept_until_ms(const checker *check, uint32_t run)
{
    if (!run || is_forgotten(check, run))
        return INT64_MIN;
    return check->events[check->notes[run].ended].time_ms + request_of(check, run)->ttl_ms;
}

/* Promise 1. Runs are ordered by their claims, since a process can stall between the two. */
static bool may_follow(const checker *check, uint32_t first_claim, uint32_t second_claim)
{
    const request *const first = request_of(check, first_claim);
    const request *const second = request_of(check, second_claim);
    const uint32_t run = check->notes[first_claim].run;
    if (leaves_key_free(check, run))
        return true;

    const int64_t gap_ms = check->events[second_claim].time_ms - check->notes[first_claim].held_ms;
    if (gap_ms >= first->ttl_ms || is_forgotten(check, run))
        return true;
    if (check->notes[run].committed)
        return false;

    const uint32_t takeover_ttl_ms = check->keys[first->key].takeover_ttl_ms;
    const bool abandoned = gap_ms >= first->lease_ms || ended_in_doubt(check, run);
    return abandoned &&
           ((takeover_ttl_ms && gap_ms >= takeover_ttl_ms) ||
            (second->rerun && second->payload == first->payload &&
             check->events[check->notes[second_claim].run].attempt > check->events[run].attempt));
}

static void check_claim(checker *check, const event *claim, key_state *key)
{
    note *const noted = &check->notes[check->at];
    key->claimants += !noted->run;
    if (!noted->run)
        return;

    const uint32_t since = claim->grant.made_ms ? check->at : check->events[noted->run].call;
    noted->held_ms = claim->grant.made_ms ? claim->grant.made_ms : check->events[since].time_ms;
    demand(check, since < key->settled_at || claim->time_ms >= kept_until_ms(check, key->settled),
           1, "a handler ran although its key's outcome was recorded");
    for (uint32_t other = key->last_claim; other; other = check->notes[other].earlier)
        demand(check,
               may_follow(check, other, check->at) ||
                   (since < other && may_follow(check, check->at, other)),
               check->notes[check->notes[other].run].committed ? 5 : 1,
               "a handler ran although another run may have taken effect");
    noted->earlier = key->last_claim;
    key->last_claim = check->at;
}

static void settle(checker *check, const event *reply, key_state *key)
{
    const int64_t old_ms = kept_until_ms(check, key->settled);
    const int64_t new_ms = kept_until_ms(check, reply->run);
    demand(check, key->settled == reply->run || reply->time_ms >= idem_min(old_ms, new_ms), 2,
           "one key had two recorded outcomes at once");
    if (new_ms > old_ms) {
        key->settled = reply->run;
        key->settled_at = check->at;
    }
}

static void check_outcome(checker *check, const event *reply, key_state *key)
{
    const request *const asked = request_of(check, check->at);
    const uint32_t run = reply->run;
    const bool succeeded = reply->reply.status == IDEM_OK;
    demand(check,
           run < check->at && check->events[run].kind == EVENT_RUN &&
               ended_with(check, run, succeeded ? ENDING_RESULT : ENDING_REJECTION),
           2, "a caller got an outcome that no run gave");
    if (check->found.promise)
        return;

    const request *const source = request_of(check, run);
    demand(check, source->key == asked->key && source->payload == asked->payload, 2,
           "a caller got the outcome of another key or payload");
    demand(check, reply->reply.replayed == (run != check->notes[reply->call].run), 2,
           "a reply was wrong about being a replay");
    const uint32_t parent = joined_run(check, reply->call);
    const bool tentative = parent && outermost_run(check, parent) == outermost_run(check, run);
    demand(check,
           !source->transactional || !succeeded || check->notes[run].committed ||
               (tentative && !check->notes[parent].committed),
           5, "a caller got a result whose writes were not committed");
    demand(check, !tentative || !reply->reply.recorded, 2,
           "a reply said recorded before its transaction was committed");
    if (!tentative && (reply->reply.replayed || reply->reply.recorded))
        settle(check, reply, key);
}

static void check_refusal(checker *check, const event *reply, const key_state *key)
{
    const uint32_t run = check->notes[reply->call].run;
    bool true_cause = false;
    switch (reply->reply.status) {
    case IDEM_ERR_FAILED:
        true_cause = ended_with(check, run, ENDING_FAILURE);
        break;
    case IDEM_ERR_ABANDONED:
        true_cause = ended_in_doubt(check, run) || key->claimants > 1;
        break;
    case IDEM_ERR_IN_PROGRESS:
        true_cause = key->claimants > 1;
        break;
    case IDEM_ERR_KEY_REUSED:
        true_cause = key->payloads != 1U << request_of(check, check->at)->payload;
        break;
    default:
        true_cause = reply->reply.status == IDEM_ERR_STORE;
    }
    demand(check, true_cause, 2, "a caller got a status that nothing explains");
    demand(check, reply->run == 0, 2, "an error came with a result");
}

/* The bus need not ask the store about a key that an enclosing handler holds, or has in doubt. */
static bool is_answered_by_ancestor(const checker *check, const event *reply)
{
    const request *const asked = request_of(check, reply->call);
    for (uint32_t run = asked->parent; run; run = request_of(check, run)->parent)
        if (request_of(check, run)->key == asked->key)
            return true;
    return reply->reply.status == IDEM_ERR_ABANDONED &&
           check->notes[outermost_run(check, reply->call)].tainted;
}

/* Promise 2. */
static void check_reply(checker *check, const event *reply, key_state *key)
{
    static const idem_status status_of[] = {
        [ENDING_RESULT] = IDEM_OK,           [ENDING_REJECTION] = IDEM_ERR_REJECTED,
        [ENDING_FAILURE] = IDEM_ERR_FAILED,  [ENDING_ABANDON] = IDEM_ERR_ABANDONED,
        [ENDING_STRAY] = IDEM_ERR_ABANDONED,
    };
    const request *const asked = request_of(check, check->at);
    const note *const call = &check->notes[reply->call];
    const idem_status status = reply->reply.status;

    /* Only a transaction can take back a run. */
    if (call->run && !asked->transactional) {
        const uint32_t ended = check->notes[call->run].ended;
        demand(check,
               ended && status == status_of[check->events[ended].ending] && !reply->reply.replayed,
               2, "a caller did not get what its own run gave");
    }
    if (status != IDEM_ERR_STORE && reply->time_ms < kept_until_ms(check, call->settled) &&
        !is_answered_by_ancestor(check, reply))
        demand(check,
               request_of(check, call->settled)->payload == asked->payload
                   ? reply->run == call->settled
                   : status == IDEM_ERR_KEY_REUSED,
               2, "a duplicate did not find the recorded outcome");

    if (status == IDEM_OK || status == IDEM_ERR_REJECTED)
        check_outcome(check, reply, key);
    else
        check_refusal(check, reply, key);
}

/* Promise 2 for a message: its offset is committed only once it is handled or truly given up on. */
static void check_consumed(checker *check, const event *consumed, const key_state *key)
{
    const request *const asked = request_of(check, check->at);
    const uint32_t payload = 1U << asked->payload;
    const uint32_t run = check->notes[consumed->call].run;
    bool true_cause = false;
    switch (consumed->reply.status) {
    case IDEM_OK:
        true_cause = key->ended[ENDING_RESULT] & payload;
        break;
    case IDEM_ERR_REJECTED:
        true_cause = key->ended[ENDING_REJECTION] & payload;
        break;
    case IDEM_ERR_FAILED:
        true_cause = ended_with(check, run, ENDING_FAILURE);
        break;
    case IDEM_ERR_ABANDONED:
        true_cause = ended_in_doubt(check, run) || key->claimants > 1 || !asked->rerun;
        break;
    case IDEM_ERR_KEY_REUSED:
        true_cause = key->payloads != payload;
        break;
    default: /* every commit was refused */
        true_cause = consumed->reply.status == IDEM_ERR_STORE && asked->transactional && run;
    }
    demand(check, true_cause, 2, "a message was passed over, and nothing explains it");
}

static void note_ending(checker *check, const event *ran, key_state *key)
{
    const request *const asked = request_of(check, check->at);
    check->notes[ran->run].ended = check->at;
    if (ran->ending == ENDING_ABANDON && !asked->rerun)
        for (uint32_t run = joined_run(check, ran->run); run; run = joined_run(check, run))
            check->notes[run].tainted = true;
    key->doubted |= ended_in_doubt(check, ran->run);
    if (is_undone_by_parent(check, ran->run) ||
        (asked->transactional && ran->ending == ENDING_RESULT && !check->notes[ran->run].committed))
        return;
    key->ended[ran->ending] |= 1U << asked->payload;
    key->unnoticed += ran->ending <= ENDING_REJECTION;
}

static void note_call(checker *check, const request *asked, key_state *key)
{
    key->claimants++;
    key->payloads |= 1U << asked->payload;
    if (asked->rerun && (!key->takeover_ttl_ms || asked->ttl_ms < key->takeover_ttl_ms))
        key->takeover_ttl_ms = asked->ttl_ms;
    check->notes[check->at] = (note){ .settled = key->settled };
}

static void check_event(checker *check)
{
    const event *const happened = &check->events[check->at];
    if (happened->kind == EVENT_OUTAGE || happened->kind == EVENT_RECOVERY)
        check->outage = happened->kind == EVENT_OUTAGE ? check->at : 0;
    if (happened->kind == EVENT_TORN || happened->kind >= EVENT_OUTAGE)
        return;

    key_state *const key = &check->keys[happened->key];
    if (happened->kind == EVENT_REPLY || happened->kind == EVENT_CONSUMED)
        key->last_status = happened->reply.status;
    switch (happened->kind) {
    case EVENT_CALL:
        note_call(check, &happened->request, key);
        break;
    case EVENT_CLAIM:
        check_claim(check, happened, key);
        break;
    case EVENT_RENEWAL:
        check->notes[happened->claim].held_ms = happened->time_ms;
        break;
    case EVENT_RUN:
        demand(check, !check->outage || happened->call < check->outage, 3,
               "a handler ran although the store could not be reached");
        /* A run that follows a lost commit inherits the doubt of the one before. */
        check->notes[check->at].tainted = check->notes[check->notes[happened->call].run].tainted;
        check->notes[happened->call].run = check->at;
        break;
    case EVENT_RAN:
        note_ending(check, happened, key);
        break;
    case EVENT_COMMIT:
        demand(check, ended_with(check, happened->run, ENDING_RESULT), 5,
               "writes were committed for a run that gave no result");
        demand(check, !is_undone_by_parent(check, happened->run), 5,
               "a nested dispatch's writes were committed without its parent's");
        break;
    case EVENT_NOTICE:
        demand(check, key->unnoticed-- > 0, 2, "an observer heard of an outcome that was not kept");
        break;
    case EVENT_FORGET:
        key->forgotten_at = check->at;
        break;
    case EVENT_REPLY:
        check_reply(check, happened, key);
        break;
    case EVENT_CONSUMED:
        check_consumed(check, happened, key);
        break;
    default:
        break;
    }
}

/* Promise 3: each run uses up a claim. This pass also finds what the next must know in advance. */
static void match_claims(checker *check, uint32_t *key_count)
{
    const event *const happened = &check->events[check->at];
    note *const claim = &check->notes[happened->claim];
    if (happened->kind == EVENT_CALL && happened->key >= *key_count) {
        *key_count = happened->key + 1;
    } else if (happened->kind == EVENT_RUN) {
        demand(check, happened->claim && !claim->run, 3, "a handler ran without a claim");
        claim->run = check->at;
    } else if (happened->kind == EVENT_END) {
        claim->closed = true;
    } else if (happened->kind == EVENT_COMMIT) {
        demand(check, !check->notes[happened->run].committed, 5, "writes were committed twice");
        check->notes[happened->run].committed = true;
    }
}

static void count_call(const checker *check, const request *asked, tally *seen)
{
    seen->calls[asked->medium]++;
    if (!asked->parent)
        return;
    const request *const parent = request_of(check, asked->parent);
    seen->nested++;
    seen->joined += asked->transactional && parent->transactional;
    seen->detached += asked->transactional && !parent->transactional && parent->parent &&
                      request_of(check, parent->parent)->transactional;
}

static void count(const checker *check, tally *seen)
{
    const event *const happened = &check->events[check->at];
    if (happened->kind == EVENT_CALL)
        count_call(check, &happened->request, seen);
    seen->consumed += happened->kind == EVENT_CONSUMED;
    seen->runs += happened->kind == EVENT_RUN;
    seen->reruns += happened->kind == EVENT_RUN && happened->attempt > 1;
    seen->commits += happened->kind == EVENT_COMMIT;
    if (happened->kind != EVENT_REPLY || happened->reply.status >= IDEM_DEFERRED)
        return;
    seen->statuses[happened->reply.status]++;
    seen->replays += happened->reply.replayed;
    seen->unrecorded += happened->run && !happened->reply.recorded;
}

violation check_history(const history *log, tally *seen)
{
    const uint32_t last = log->last;
    checker check = { .events = log->events, .notes = calloc(last + 1, sizeof(note)) };
    REQUIRE(check.notes);
    uint32_t key_count = 1;
    for (check.at = 1; check.at <= last; check.at++) {
        match_claims(&check, &key_count);
        count(&check, seen);
    }

    check.keys = calloc(key_count, sizeof(key_state));
    REQUIRE(check.keys);
    for (check.at = 1; check.at <= last && !check.found.promise; check.at++)
        check_event(&check);
    for (const key_state *key = check.keys; key < check.keys + key_count; key++) {
        seen->keys += key->claimants > 0;
        seen->stranded += key->last_status == IDEM_ERR_ABANDONED && !key->doubted;
    }
    free(check.keys);
    free(check.notes);
    return check.found;
}

void violation_print(const violation *found, const history *log, FILE *out)
{
    fprintf(out, "The history of key %u:\n", found->key);
    history_print(log, found->key, out);
    fprintf(out, "Promise %d is broken at event %u: %s.\n", found->promise, found->event,
            found->what);
}

void tally_print(const tally *seen, FILE *out)
{
    fprintf(out,
            "  %" PRIu64 " commands, %" PRIu64 " HTTP requests and %" PRIu64 " messages (%" PRIu64
            " consumed)\n",
            seen->calls[MEDIUM_COMMAND], seen->calls[MEDIUM_HTTP], seen->calls[MEDIUM_EVENT],
            seen->consumed);
    fprintf(out,
            "  %" PRIu64 " commands were nested: %" PRIu64 " as savepoints, %" PRIu64
            " as transactions under a plain command in a transaction\n",
            seen->nested, seen->joined, seen->detached);
    fprintf(out,
            "  %" PRIu64 " runs (%" PRIu64 " reruns, %" PRIu64 " commits), %" PRIu64
            " replays, %" PRIu64 " outcomes given before they were recorded\n",
            seen->runs, seen->reruns, seen->commits, seen->replays, seen->unrecorded);
    for (idem_status status = IDEM_OK; status < IDEM_DEFERRED; status++)
        if (seen->statuses[status] > 0)
            fprintf(out, "  %12" PRIu64 " %s\n", seen->statuses[status], idem_status_name(status));
}
