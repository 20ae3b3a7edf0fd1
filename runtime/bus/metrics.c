/* A bus's counts, in Prometheus's text format. */
#include "base/clock.h"
#include "base/thread.h"
#include "base/utf8.h"
#include "bus/engine.h"
#include "bus/unfinished.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct page {
    char *text;
    size_t size;
    size_t length;      /* of the whole, whether it fits or not */
    const char *family; /* that is being written */
} page;

IDEM_PRINTF(2, 3) static void put(page *out, const char *format, ...)
{
    const bool has_room = out->length < out->size;
    va_list arguments;
    va_start(arguments, format);
    out->length += (size_t)vsnprintf(has_room ? out->text + out->length : NULL,
                                     has_room ? out->size - out->length : 0, format, arguments);
    va_end(arguments);
}

/* The format takes only UTF-8, and two names must not become one. */
static void put_label_value(page *out, const char *text)
{
    const unsigned char *const bytes = (const unsigned char *)text;
    const size_t size = strlen(text);
    size_t written = 0;
    for (size_t at = 0; at < size;) {
        uint32_t c;
        const size_t length = idem_utf8_read(bytes + at, size - at, &c);
        if (length > 0 && c != '"' && c != '\\' && c != '\n') {
            at += length;
            continue;
        }
        put(out, "%.*s", (int)(at - written), text + written);
        if (length == 0)
            put(out, "\\\\x%02x", bytes[at]);
        else
            put(out, "\\%c", c == '\n' ? 'n' : (char)c);
        written = ++at;
    }
    put(out, "%s", text + written);
}

/* In integers, since printf() would give a real the locale's comma. */
static void put_seconds(page *out, uint64_t amount, uint64_t per_second)
{
    put(out, "%" PRIu64 "%s", amount / per_second, amount % per_second > 0 ? "." : "");
    for (amount %= per_second; amount > 0; amount = amount * 10 % per_second)
        put(out, "%" PRIu64, amount * 10 / per_second);
}

static void start_family(page *out, const char *family, const char *type, const char *help)
{
    out->family = family;
    put(out, "# HELP %s %s\n# TYPE %s %s\n", family, help, family, type);
}

/* As far as the end of its first label. */
static void start_sample(page *out, const char *suffix, const char *label, const char *value)
{
    put(out, "%s%s{%s=\"", out->family, suffix, label);
    put_label_value(out, value ? value : "");
    put(out, "\"");
}

/* Counters */

static void put_count(page *out, const idem_tally *tally, const char *kind, uint64_t count)
{
    start_sample(out, "", "name", tally->name);
    put(out, ",kind=\"%s\"} %" PRIu64 "\n", kind, count);
}

static void put_notices(page *out, const idem_tallies *tallies)
{
    start_family(out, "idem_notices_total", "counter", "What happened to idempotency keys.");
    const idem_tally *tally;
    for (size_t place = 0; (tally = idem_tally_next(tallies, &place));)
        for (idem_notice_kind kind = 0; kind < IDEM_NOTICE_KINDS; kind++)
            put_count(out, tally, idem_notice_name(kind), idem_tally_notices(tally, kind));
}

static void put_reports(page *out, const idem_tallies *tallies)
{
#define NAME(name, text) text,
    static const char *const kinds[] = { IDEM_REPORTS(NAME) };
#undef NAME
    start_family(out, "idem_consumer_reports_total", "counter",
                 "What held a message up or turned it aside.");
    const idem_tally *tally;
    for (size_t place = 0; (tally = idem_tally_next(tallies, &place));) {
        for (size_t kind = 0; tally->is_consumer && kind < IDEM_REPORT_KINDS; kind++) {
            uint64_t count = 0;
            for (size_t stripe = 0; stripe < IDEM_STRIPE_COUNT; stripe++)
                count += tally->stripes[stripe].reports[kind];
            put_count(out, tally, kinds[kind], count);
        }
    }
}

/* Histograms */

typedef struct durations {
    uint64_t sum_ns;
    uint64_t count;
    uint64_t counts[IDEM_BUCKET_BOUNDS + 1];
} durations;

static void add_stripe(durations *all, const idem_histogram *stripe)
{
    all->sum_ns += stripe->sum_ns;
    for (size_t i = 0; i <= IDEM_BUCKET_BOUNDS; i++) {
        const uint64_t count = stripe->counts[i];
        all->counts[i] += count;
        all->count += count;
    }
}

static void put_histogram(page *out, const char *label, const char *value, const durations *all)
{
    static const int64_t bounds_us[] = IDEM_BUCKET_BOUNDS_US;
    if (all->count == 0)
        return;
    uint64_t within = 0;
    for (size_t i = 0; i <= IDEM_BUCKET_BOUNDS; i++) {
        start_sample(out, "_bucket", label, value);
        put(out, ",le=\"%s", i < IDEM_BUCKET_BOUNDS ? "" : "+Inf");
        if (i < IDEM_BUCKET_BOUNDS)
            put_seconds(out, (uint64_t)bounds_us[i], 1000000);
        within += all->counts[i];
        put(out, "\"} %" PRIu64 "\n", within);
    }
    start_sample(out, "_sum", label, value);
    put(out, "} ");
    put_seconds(out, all->sum_ns, 1000000000);
    put(out, "\n");
    start_sample(out, "_count", label, value);
    put(out, "} %" PRIu64 "\n", all->count);
}

static void put_durations(page *out, const idem_notices *notices)
{
    static const char *const operations[IDEM_TIMED_OPS] = {
        [IDEM_OP_CLAIM] = "claim",     [IDEM_OP_COMPLETE] = "complete",
        [IDEM_OP_RELEASE] = "release", [IDEM_OP_ABANDON] = "abandon",
        [IDEM_OP_RENEW] = "renew",     [IDEM_OP_PEEK] = "peek",
    };
    start_family(out, "idem_handler_duration_seconds", "histogram", "How long handlers ran.");
    const idem_tally *tally;
    for (size_t place = 0; (tally = idem_tally_next(&notices->tallies, &place));) {
        durations all = { 0 };
        for (size_t stripe = 0; stripe < IDEM_STRIPE_COUNT; stripe++)
            add_stripe(&all, &tally->stripes[stripe].runs);
        put_histogram(out, "name", tally->name, &all);
    }
    start_family(out, "idem_store_duration_seconds", "histogram",
                 "How long dispatches waited for the store.");
    for (size_t kind = 0; kind < IDEM_TIMED_OPS; kind++) {
        durations all = { 0 };
        for (size_t stripe = 0; stripe < IDEM_STRIPE_COUNT; stripe++)
            add_stripe(&all, &notices->stripes[stripe].waits[kind]);
        put_histogram(out, "operation", operations[kind], &all);
    }
}

/* The census */

static void put_unsettled(page *out, const idem_engine *engine, bool ages)
{
    const int64_t now_ms = idem_now_ms();
    const idem_tally *tally;
    for (size_t place = 0; (tally = idem_tally_next(&engine->notices.tallies, &place));) {
        for (unsigned i = 0; i < IDEM_UNSETTLED_STATES; i++) {
            const idem_unsettled *const cell = &engine->census.found[tally->place][i];
            const int64_t age_ms =
                cell->count ? idem_time_between(cell->oldest_since_ms, now_ms) : 0;
            start_sample(out, "", "name", tally->name);
            put(out, ",state=\"%s\"} ", idem_unfinished_state_name(IDEM_UNFINISHED_ABANDONED << i));
            if (ages)
                put_seconds(out, (uint64_t)age_ms / 1000, 1);
            else
                put(out, "%" PRIu64, cell->count);
            put(out, "\n");
        }
    }
}

static void put_outbox(page *out, const idem_outbox_backlog *backlog)
{
    start_family(out, "idem_outbox_events", "gauge", "Emitted events that are not published yet.");
    put(out, "%s %" PRIu64 "\n", out->family, backlog->events);
    start_family(out, "idem_outbox_held_events", "gauge",
                 "Those of them that failed, or wait behind one that did.");
    put(out, "%s %" PRIu64 "\n", out->family, backlog->held);
    start_family(out, "idem_outbox_oldest_age_seconds", "gauge",
                 "The age of the oldest unpublished event.");
    put(out, "%s ", out->family);
    put_seconds(out, (uint64_t)backlog->oldest_age_ms, 1000);
    put(out, "\n");
}

static void put_census(page *out, idem_engine *engine)
{
    idem_census *const census = &engine->census;
    const int cancellation = idem_cancellation_off();
    pthread_mutex_lock(&census->lock);
    idem_census_refresh(engine);
    if (census->found) {
        start_family(out, "idem_unsettled_records", "gauge",
                     "Records in the store that have no outcome and no live owner.");
        put_unsettled(out, engine, false);
        start_family(out, "idem_unsettled_oldest_age_seconds", "gauge",
                     "The age of the oldest of those records.");
        put_unsettled(out, engine, true);
    }
    if (census->has_outbox)
        put_outbox(out, &census->outbox);
    start_family(out, "idem_census_age_seconds", "gauge",
                 "How long ago the unsettled records were counted.");
    put(out, "%s %" PRId64 "\n", out->family, (idem_now_ms() - census->whole_at_ms) / 1000);
    pthread_mutex_unlock(&census->lock);
    idem_cancellation_restore(cancellation);
}

size_t idem_bus_metrics(const idem_bus *bus, char *text, size_t size)
{
    idem_engine *const engine = bus->engine;
    page out = { .size = size };
    out.text = text;
    engine->notices.is_timing = true;
    put_notices(&out, &engine->notices.tallies);
    put_reports(&out, &engine->notices.tallies);
    put_durations(&out, &engine->notices);
    if (engine->methods.list || engine->methods.count_outbox)
        put_census(&out, engine);
    return out.length;
}
