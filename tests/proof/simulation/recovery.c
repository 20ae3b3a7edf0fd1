#include "../payouts/payer.h"
#include "../witness.h"
#include "schedules.h"
#include "store.h"
#include "support/process.h"
#include "world.h"

#include <pthread.h>

enum {
    SERVICES_MAX = 3,
    CLIENTS_MAX = 4,
    PAYOUTS_MAX = 8,
    TICK_MS = 50,
    CALM_MS_MAX = 120 * 1000,
};

/* It starts again after each crash. */
typedef struct service {
    payer payer; /* first, for crash() */
    process process;
    pthread_t thread;
} service;

static struct {
    bool poisoned; /* then nothing else goes wrong, so nothing else has a reason to be parked */
    uint32_t clients;
    uint32_t sending; /* those that have yet to end */
    bool stopping;
    payout_tally *seen;
    bool kept;
} plot;

static void crash(payer *self)
{
    ((service *)self)->process.crashed = true;
    world.faults[FAULT_CRASH]++;
}

static void *send_payouts(void *argument)
{
    service *const home = argument;
    const uint32_t turn = plot.clients++;
    plot.sending++;
    if (plot.poisoned && turn < home->payer.books->capacity)
        payer_send_one(&home->payer, turn == 0);
    while (!plot.poisoned && !home->process.crashed && payer_send(&home->payer, &world.dice))
        test_sleep_ms(dice_chance(&world.dice, 300) ? world_delay_ms() : 0);
    plot.sending--;
    return NULL;
}

static void open_service(service *self)
{
    dice *const luck = &world.dice;
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.lease_ms = WORLD_LEASE_MS * (plot.poisoned ? 5 : 1);
    options.timeout_ms = plot.poisoned ? 0 : dice_between(luck, 40, 120);
    options.max_connections = dice_between(luck, 1, 3);
    options.max_crashes = plot.poisoned ? 0 : UINT8_MAX;
    options.early_reply = dice_chance(luck, 300);
    idem_recovery_options recovery_options = IDEM_RECOVERY_OPTIONS_INIT;
    recovery_options.threads = dice_between(luck, 1, PAYOUTS_MAX);
    recovery_options.poll_ms = dice_between(luck, TICK_MS, 4 * TICK_MS);
    recovery_options.backoff_ms = dice_between(luck, 1, 100);
    recovery_options.max_backoff_ms = 400;
    const store_shape shape = dice_below(luck, STORE_SHAPES);
    self->process.crashed = false;
    self->payer.transactions = shape != STORE_IMMEDIATE && dice_chance(luck, 500);
    payer_open(&self->payer, store_new(shape, &self->process), options, &recovery_options);
}

static void *serve(void *argument)
{
    service *const self = argument;
    scheduler_enter(&self->process);
    while (!plot.stopping) {
        open_service(self);
        pthread_t clients[CLIENTS_MAX];
        const uint32_t count = dice_between(&world.dice, 1, CLIENTS_MAX);
        for (uint32_t i = 0; i < count; i++)
            pthread_create(&clients[i], NULL, send_payouts, self);
        for (uint32_t i = 0; i < count; i++)
            pthread_join(clients[i], NULL);
        while (!plot.stopping && !self->process.crashed)
            test_sleep_ms(TICK_MS);
        payer_close(&self->payer);
    }
    return NULL;
}

static bool is_settled(const books *kept, idem_connection *auditor)
{
    return kept->sent >= (plot.poisoned ? 1 : kept->capacity) && plot.sending == 0 &&
           backlog_of(auditor).unfinished == 0;
}

static void play(void)
{
    dice *const luck = &world.dice;
    const uint64_t repeats = world.faults[FAULT_REPEATED];
    books *const kept = books_new(dice_between(luck, 1, PAYOUTS_MAX), dice_next(luck));
    plot.poisoned = dice_chance(luck, 100);
    plot.clients = 0;
    plot.stopping = false;
    if (plot.poisoned)
        world_heal();
    payer habits = { .books = kept, .never_asks = world.sabotaged, .crash = crash };
    habits.mishaps = 100 * dice_below(luck, 3);
    habits.slow_ms_min = plot.poisoned ? 40 : 0;
    habits.slow_ms_max = habits.slow_ms_min + 30 * dice_below(luck, 3);

    service services[SERVICES_MAX];
    const uint32_t count = dice_between(luck, 1, SERVICES_MAX);
    for (service *each = services; each < services + count; each++) {
        *each = (service){ .payer = habits };
        pthread_create(&each->thread, NULL, serve, each);
    }
    test_sleep_ms(dice_between(luck, 1, 15 * WORLD_LEASE_MS));
    world_heal();

    process own = { 0 };
    idem_connection auditor = { store_new(STORE_IMMEDIATE, &own) };
    const int64_t limit_ms = world.now_ms + CALM_MS_MAX;
    while (!is_settled(kept, &auditor) && world.now_ms < limit_ms)
        test_sleep_ms(TICK_MS);
    plot.stopping = true;
    for (service *each = services; each < services + count; each++)
        pthread_join(each->thread, NULL);

    kept->claims_may_repeat = world.faults[FAULT_REPEATED] > repeats;
    plot.kept = books_audit(kept, backlog_of(&auditor), plot.seen, stdout);
    auditor.store->methods->close(auditor.store);
    books_free(kept);
}

bool play_recovery(payout_tally *seen)
{
    witness_start(NULL);
    plot.seen = seen;
    scheduler_run(play);
    return plot.kept;
}
