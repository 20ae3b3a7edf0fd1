#include "history.h"

#include "support/process.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static size_t size_of(uint32_t capacity)
{
    return sizeof(history) + (size_t)capacity * sizeof(event);
}

history *history_new(uint32_t capacity)
{
    history *const log = test_shared_memory(size_of(capacity));
    log->capacity = capacity;
    return log;
}

void history_free(history *log)
{
    munmap(log, size_of(log->capacity));
}

uint32_t history_add(history *log, event happened)
{
    if (!log)
        return 1;
    /* The servers measure leases on this clock. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    happened.time_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (happened.kind == EVENT_CALL)
        happened.key = happened.request.key;
    else if (happened.call || happened.claim)
        happened.key = log->events[happened.call ? happened.call : happened.claim].key;

    const uint32_t number = ++log->last;
    REQUIRE(number < log->capacity);
    const event_kind kind = happened.kind;
    happened.kind = EVENT_TORN;
    log->events[number] = happened;
    atomic_signal_fence(memory_order_seq_cst);
    log->events[number].kind = kind;
    return number;
}

static void print_request(const request *asked, FILE *out)
{
    static const char *const media[MEDIA] = { "a command", "an HTTP request", "a message" };
    fprintf(out, "begins: %s, key %u, payload %u, TTL %u ms, lease %u ms%s%s", media[asked->medium],
            asked->key, asked->payload, asked->ttl_ms, asked->lease_ms,
            asked->rerun ? ", rerun" : "", asked->transactional ? ", transactional" : "");
    if (asked->parent)
        fprintf(out, ", inside run %u", asked->parent);
}

static void print_details(const event *happened, FILE *out)
{
    static const char *const endings[ENDINGS] = { "a result", "a rejection", "a failure", "a doubt",
                                                  "a nested dispatch's status" };
    switch (happened->kind) {
    case EVENT_CALL:
        print_request(&happened->request, out);
        break;
    case EVENT_CLAIM:
        fprintf(out, "the key is granted to owner %016" PRIx64, happened->grant.owner);
        break;
    case EVENT_RENEWAL:
        fprintf(out, "claim %u is renewed", happened->claim);
        break;
    case EVENT_RUN:
        fprintf(out, "runs attempt %u on claim %u", happened->attempt, happened->claim);
        break;
    case EVENT_RAN:
        fprintf(out, "ends run %u with %s", happened->run, endings[happened->ending]);
        break;
    case EVENT_END:
        fprintf(out, "the transaction or savepoint of claim %u has ended", happened->claim);
        break;
    case EVENT_COMMIT:
        fprintf(out, "has the writes of run %u committed", happened->run);
        break;
    case EVENT_NOTICE:
        fputs("an observer hears that an outcome is recorded", out);
        break;
    case EVENT_REPLY:
        fprintf(out, "gets %s, outcome %u%s%s", idem_status_name(happened->reply.status),
                happened->run, happened->reply.replayed ? ", replayed" : "",
                happened->reply.recorded ? ", recorded" : "");
        break;
    case EVENT_CONSUMED:
        fprintf(out, "is consumed: %s", idem_status_name(happened->reply.status));
        break;
    case EVENT_FORGET:
        fputs("an operator forgets the key", out);
        break;
    default:
        fprintf(out, "the store is %s", happened->kind == EVENT_OUTAGE ? "cut off" : "back");
    }
}

/* For each call, whether it is of this key or has a dispatch of this key nested in it. */
static bool *find_calls(const history *log, uint32_t key)
{
    bool *const found = calloc(log->last + 1, sizeof *found);
    REQUIRE(found);
    for (uint32_t number = log->last; number > 0; number--) {
        const event *const happened = &log->events[number];
        found[number] |= happened->kind == EVENT_CALL && happened->key == key;
        if (found[number] && happened->request.parent)
            found[log->events[happened->request.parent].call] = true;
    }
    return found;
}

void history_print(const history *log, uint32_t key, FILE *out)
{
    bool *const shown = find_calls(log, key);
    for (uint32_t number = 1; number <= log->last; number++) {
        const event *const happened = &log->events[number];
        const uint32_t call = happened->kind == EVENT_CALL ? number : happened->call;
        if (happened->kind == EVENT_TORN ||
            (happened->kind < EVENT_OUTAGE && happened->key != key && !shown[call]))
            continue;
        fprintf(out, "%8u %7" PRId64 " ms  ", number, happened->time_ms - log->events[1].time_ms);
        if (call)
            fprintf(out, "%scall %u ", happened->key == key ? "" : "    outer ", call);
        print_details(happened, out);
        fputc('\n', out);
    }
    free(shown);
}
