#include "../client.h"
#include "bus/call.h"
#include "schedules.h"
#include "store.h"
#include "support/process.h"
#include "world.h"

#include <pthread.h>

enum { SERVICES_MAX = 3, THREADS_PER_SERVICE_MAX = 3, LONG_TTL_S = 36000 };

typedef struct service {
    process process;
    idem_bus *bus;
    bool has_transactions;
} service;

typedef struct user {
    client client;
    service *service;
    pthread_t thread;
} user;

/* What the callers of one schedule have in common. A share is 0, 1 or 2 halves. */
static struct {
    uint32_t key_count;
    uint32_t rerun_share;
    uint32_t transactional_share;
    bool records_expire;
} habits;

static uint32_t pick_key(client *picker, const request *kind)
{
    (void)kind;
    return dice_below(&picker->dice, habits.key_count);
}

/* Nothing here stalls a thread between its last look at the lease and its handler. */
static void require_claim(idem_call *call, const request *asked, const trail *by)
{
    (void)by;
    const bool claim_is_lost = !asked->transactional && !world_is_leased(&call->job.ticket.op);
    if (claim_is_lost)
        history_print(world.log, asked->key, stdout);
    REQUIRE(!claim_is_lost);
}

static void *use_bus(void *argument)
{
    user *const self = argument;
    dice *const luck = &self->client.dice;
    scheduler_enter(&self->service->process);
    for (uint32_t left = dice_between(luck, 1, 4); left > 0; left--) {
        request kind = { .rerun = dice_below(luck, 2) < habits.rerun_share };
        kind.transactional =
            self->service->has_transactions && dice_below(luck, 2) < habits.transactional_share;
        const way how = dice_below(luck, WAY_COUNT);
        /* Now and then, more than a batch takes at a time. */
        const uint32_t most = how != WAY_BLOCKING && dice_chance(luck, 10) ? 80 : 5;
        client_dispatch(&self->client, how, kind, dice_between(luck, 1, most));
        for (int tries = 0; tries < 10; tries++)
            if (world_strikes(FAULT_FORGET))
                client_forget(&self->client, pick_key(&self->client, &kind));
        if (dice_chance(luck, 300))
            test_sleep_ms(world_delay_ms());
    }
    client_close(&self->client);
    return NULL;
}

static void open_service(service *opened)
{
    dice *const luck = &world.dice;
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.ttl_s = habits.records_expire ? dice_between(luck, 1, 3) : LONG_TTL_S;
    options.lease_ms = dice_between(luck, WORLD_LEASE_MS / 2, WORLD_LEASE_MS);
    options.wait_ms = dice_chance(luck, 400) ? dice_below(luck, 60) : 0;
    options.timeout_ms = dice_between(luck, 40, 120);
    options.max_run_ms = dice_chance(luck, 200) ? WORLD_LEASE_MS : 0;
    options.max_connections = dice_between(luck, 1, 3);
    options.early_reply = dice_below(luck, 2);
    const store_shape shape =
        dice_chance(luck, 300) ? STORE_PIPELINED : dice_below(luck, STORE_SHAPES);
    *opened = (service){ .has_transactions = shape != STORE_IMMEDIATE };
    REQUIRE(idem_bus_open_store(&opened->bus, store_new(shape, &opened->process), &options, NULL) ==
            IDEM_OK);
}

static client client_of(const service *used, uint32_t other_payloads)
{
    return (client){
        .bus = used->bus,
        .log = world.log,
        .dice = { dice_next(&world.dice) },
        .pick_key = pick_key,
        .on_run = world.ignores_tokens ? NULL : require_claim, /* sabotage is for the checker */
        .other_payloads = other_payloads,
        .mishaps = 400,
        .slow_handlers = 400,
        .slow_ms_max = 4 * WORLD_LEASE_MS,
    };
}

/* Once all is calm and every lease has lapsed, no key may still be held. */
static void audit(void)
{
    test_sleep_ms(WORLD_LEASE_MS);
    service auditor;
    open_service(&auditor);
    client asker = client_of(&auditor, 0);
    asker.slow_handlers = 0;
    for (uint32_t key = 0; key < habits.key_count; key++) {
        const idem_status status = client_ask(&asker, (request){ .key = key });
        REQUIRE(status != IDEM_ERR_IN_PROGRESS && status != IDEM_ERR_STORE);
    }
    idem_bus_close(auditor.bus);
}

static void play(void)
{
    dice *const luck = &world.dice;
    habits.key_count = dice_between(luck, 1, WORLD_KEYS_MAX);
    habits.rerun_share = dice_below(luck, 3);
    habits.transactional_share = dice_chance(luck, 500) ? dice_below(luck, 3) : 0;
    habits.records_expire = dice_chance(luck, 500);
    const uint32_t other_payloads = dice_chance(luck, 400) ? 200 : 0;

    service services[SERVICES_MAX];
    user users[SERVICES_MAX * THREADS_PER_SERVICE_MAX];
    const uint32_t service_count = dice_between(luck, 1, SERVICES_MAX);
    size_t user_count = 0;
    for (service *each = services; each < services + service_count; each++) {
        open_service(each);
        for (uint32_t left = dice_between(luck, 1, THREADS_PER_SERVICE_MAX); left > 0; left--) {
            user *const added = &users[user_count++];
            *added = (user){ .client = client_of(each, other_payloads), .service = each };
            pthread_create(&added->thread, NULL, use_bus, added);
        }
    }
    for (size_t i = 0; i < user_count; i++)
        pthread_join(users[i].thread, NULL);

    world_heal();
    bool crashed = false;
    for (service *each = services; each < services + service_count; each++) {
        idem_bus_close(each->bus);
        crashed |= each->process.crashed;
    }
    /* A process that lives to close its bus gets every ending to the store. */
    REQUIRE(crashed || habits.records_expire || !world_unfinished_call());
    audit();
}

void play_drivers(void)
{
    scheduler_run(play);
}
