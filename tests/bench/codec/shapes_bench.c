/*
 * Whole dispatches of each shape, through each interface, on the store in IDEM_TEST_URL.
 *
 * A command's floor is a small command through the same interface, plus one SHA-256 of its bulk
 * as msgpack-c packs it. A result's floor is a small command that stores as many bytes
 * of text, plus packing the result or, for a replay, unpacking it.
 */
#include "bench/measure.h"
#include "shapes.idem.h"
#include "support/process.h"
#include "work.h"

#include <poll.h>
#include <stdio.h>

enum { ROUNDS = 5, IN_FLIGHT = 64, SHORT_KEY = 36, GROUPS_MAX = 64 };

static const double round_seconds = 0.005;

typedef struct shape {
    const char *name;
    size_t key_length;
    const idem_command *command;
    const void *payload; /* it starts with its key, which each dispatch sets */
    work body;           /* the bulk of the command, or of the result */
    bool is_result;
} shape;

static idem_bus *bus;
static idem_loop *loop;
static idem_reply replies[IN_FLIGHT];

/* `count` commands that go to the bus together. */
typedef struct group {
    const idem_command *command;
    size_t count;
    char *payloads, *results;
} group;

static void blocking(const group *sent)
{
    idem_dispatch(bus, sent->command, sent->payloads, sent->results, replies);
}

static void batched(const group *sent)
{
    idem_dispatch_many(bus, sent->command, sent->payloads, sent->count, sent->results, replies);
}

static void count_down(void *unanswered, idem_reply *reply)
{
    (void)reply;
    --*(size_t *)unanswered;
}

static void looped(const group *sent)
{
    const idem_command *const command = sent->command;
    size_t unanswered = sent->count;
    for (size_t i = 0; i < sent->count; i++)
        REQUIRE(idem_submit(loop, command, sent->payloads + i * command->size,
                            sent->results + i * command->result_size, &replies[i], count_down,
                            &unanswered) == IDEM_OK);
    while (unanswered > 0) {
        struct pollfd watched = { .fd = idem_loop_fd(loop), .events = POLLIN };
        poll(&watched, 1, idem_loop_timeout_ms(loop));
        idem_loop_process(loop);
    }
}

typedef struct interface {
    void (*send)(const group *sent);
    size_t in_flight;
} interface;

static void give_new_keys(const group *sent, const shape *what)
{
    static char keys[IN_FLIGHT][IDEM_KEY_MAX + 1];
    static size_t serial;
    for (size_t i = 0; i < sent->count; i++) {
        const char *const key = keys[i];
        char *const payload = sent->payloads + i * what->command->size;
        snprintf(keys[i], sizeof keys[i], "%016zx%s", serial++, sample_text(what->key_length - 16));
        memcpy(payload, what->payload, what->command->size);
        memcpy(payload, &key, sizeof key);
    }
}

/* Sets the microseconds of a first dispatch, and of a replay. */
static void time_round(const shape *what, const interface *way, double *first, double *replay)
{
    const group sent = { what->command, way->in_flight, calloc(IN_FLIGHT, what->command->size),
                         calloc(IN_FLIGHT, what->command->result_size) };
    REQUIRE(sent.payloads && sent.results);
    double seconds[2] = { 0 };
    size_t groups = 0;
    for (; groups < GROUPS_MAX && seconds[0] < round_seconds; groups++) {
        give_new_keys(&sent, what);
        for (int again = 0; again < 2; again++) {
            const double start = bench_seconds();
            way->send(&sent);
            seconds[again] += bench_seconds() - start;
            for (size_t i = 0; i < sent.count; i++)
                REQUIRE(replies[i].status == IDEM_OK && replies[i].replayed == again);
        }
    }
    *first = seconds[0] * 1e6 / (double)(groups * sent.count);
    *replay = seconds[1] * 1e6 / (double)(groups * sent.count);
    free(sent.payloads);
    free(sent.results);
}

static void packs_and_hashes(work *w)
{
    direct_encodes(w);
    sha256(w, w->packed.data, w->packed.size);
}

static void only_hashes(work *w)
{
    sha256(w, w->encoded.data, w->encoded.size);
}

/* What the floor adds to a small command. */
static double direct_us(shape *what, bool replay)
{
    work_step *step = what->body.direct ? packs_and_hashes : only_hashes;
    if (what->is_result)
        step = replay ? direct_decodes : direct_encodes;
    return time_side(&(side){ step, &what->body }) / 1000;
}

static void print_row(shape *what)
{
    static const interface ways[] = { { blocking, 1 },
                                      { batched, IN_FLIGHT },
                                      { looped, IN_FLIGHT } };
    work_open(&what->body);
    const fetch_text small = { NULL, what->is_result ? what->body.encoded.size : 0 };
    const shape plain = { NULL, SHORT_KEY, &idem_command_fetch_text, &small };
    double direct[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        for (int again = 0; again < 2; again++)
            direct[again][round] = direct_us(what, again);

    printf("  %-26s %7zu", what->name, what->body.encoded.size);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        double ours[2][ROUNDS], floors[2][ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            time_round(what, &ways[i], &ours[0][round], &ours[1][round]);
            time_round(&plain, &ways[i], &floors[0][round], &floors[1][round]);
        }
        for (int again = 0; again < 2; again++) {
            const double us = bench_percentile(ours[again], ROUNDS, 0.5);
            printf(" %8.1f (%.2f)", us,
                   us / (bench_percentile(floors[again], ROUNDS, 0.5) +
                         bench_percentile(direct[again], ROUNDS, 0.5)));
        }
    }
    printf("\n");
    fflush(stdout);
    work_close(&what->body);
}

#define BODY(type, value) \
    { \
        TYPE_IN(shapes_map, type), value, &direct_##type \
    }

#define KEY(name, length) \
    { \
        name, length, &idem_command_charge, &(charge){ NULL, 42, 1999, "EUR" }, \
        { \
            idem_command_charge.type, &(charge) \
            { \
                sample_text(length), 42, 1999, "EUR" \
            } \
        } \
    }

#define COMMAND(name, type, value) \
    { \
        name, SHORT_KEY, &idem_command_send_##type, &(send_##type){ NULL, value }, \
            BODY(type, value) \
    }

#define INVOICE(count) (&(invoice){ 77, count, sample_lines })
#define SERIES(count) (&(series){ count, sample_values })

#define RESULT(name, count) \
    { \
        name, SHORT_KEY, &idem_command_fetch_invoice, &(fetch_invoice){ NULL, count }, \
            BODY(invoice, INVOICE(count)), true \
    }

int main(void)
{
    make_samples();
    shape shapes[] = {
        KEY("4 fields", SHORT_KEY),
        KEY("key of 400 bytes", 400),
        KEY("key of 4 KiB", IDEM_KEY_MAX),
        COMMAND("20 fields", narrow, &sample_narrow),
        COMMAND("200 fields", wide, &sample_wide),
        COMMAND("12 levels", chain, &sample_links[11]),
        COMMAND("120 levels", chain, &sample_links[LINKS_MAX - 1]),
        COMMAND("1,000 integers", series, SERIES(1000)),
        COMMAND("10,000 integers", series, SERIES(LINES_MAX)),
        COMMAND("100 line items", invoice, INVOICE(100)),
        COMMAND("1,000 line items", invoice, INVOICE(1000)),
        RESULT("result of 10 line items", 10),
        RESULT("result of 100 line items", 100),
        RESULT("result of 1,000 line items", 1000),
    };
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.timeout_ms = 60000;
    REQUIRE(idem_bus_open(&bus, getenv("IDEM_TEST_URL"), &options, NULL) == IDEM_OK);
    REQUIRE(idem_loop_open(&loop, bus, NULL, NULL) == IDEM_OK);

    printf("Shapes on %s: us a dispatch (and that over its floor)\n", bench_store_name());
    printf("  %26s %7s %15s %15s %15s %15s %15s %15s\n", "", "bytes", "blocking", "replay",
           "batch of 64", "replay", "loop of 64", "replay");
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        print_row(&shapes[i]);

    for (size_t i = 0; i < IN_FLIGHT; i++)
        idem_reply_free(&replies[i]);
    idem_loop_close(loop);
    idem_bus_close(bus);
    return 0;
}
