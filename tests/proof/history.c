#include "history.h"

#include "support/process.h"

#include <inttypes.h>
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

    const uint32_t number = ++log->last;
    REQUIRE(number < log->capacity);
    const event_kind kind = happened.kind;
    happened.kind = EVENT_TORN;
    log->events[number] = happened;
    atomic_signal_fence(memory_order_seq_cst);
    log->events[number].kind = kind;
    return number;
}

static void print_details(const event *happened, FILE *out)
{
    static const char *const endings[] = { "a result", "a rejection", "a failure", "a doubt" };
    switch (happened->kind) {
    case EVENT_CALL:
        fprintf(out, "begins: payload %u, TTL %u ms, lease %u ms%s%s\n", happened->request.payload,
                happened->request.ttl_ms, happened->request.lease_ms,
                happened->request.rerun ? ", rerun" : "",
                happened->request.transactional ? ", transactional" : "");
        break;
    case EVENT_CLAIM:
        fprintf(out, "is granted the key, up to %" PRId64 " ms ago\n",
                happened->time_ms - happened->claim.since_ms);
        break;
    case EVENT_RENEWAL:
        fputs("has its lease renewed\n", out);
        break;
    case EVENT_RUN:
        fprintf(out, "runs attempt %u\n", happened->attempt);
        break;
    case EVENT_RAN:
        fprintf(out, "ends run %u with %s\n", happened->run, endings[happened->ending]);
        break;
    case EVENT_COMMIT:
        fprintf(out, "has the writes of run %u committed\n", happened->run);
        break;
    case EVENT_FORGET:
        fputs("has its key forgotten by an operator\n", out);
        break;
    default:
        fprintf(out, "gets %s, outcome %u%s%s\n", idem_status_name(happened->reply.status),
                happened->run, happened->reply.replayed ? ", replayed" : "",
                happened->reply.recorded ? ", recorded" : "");
    }
}

void history_print(const history *log, uint32_t key, FILE *out)
{
    for (uint32_t number = 1; number <= log->last; number++) {
        const event *const happened = &log->events[number];
        const uint32_t call = happened->kind == EVENT_CALL ? number : happened->call;
        if (happened->kind == EVENT_TORN || (call && log->events[call].request.key != key))
            continue;
        fprintf(out, "%8u %7" PRId64 " ms  ", number, happened->time_ms - log->events[1].time_ms);
        if (call) {
            fprintf(out, "call %u ", call);
            print_details(happened, out);
        } else {
            fprintf(out, "the store is %s\n", happened->kind == EVENT_OUTAGE ? "cut off" : "back");
        }
    }
}
