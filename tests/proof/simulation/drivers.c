#include "../client/client.h"
#include "../witness.h"
#include "schedules.h"
#include "store.h"
#include "support/process.h"
#include "world.h"

#include <pthread.h>

enum {
    SERVICES_MAX = 3,
    THREADS_PER_SERVICE_MAX = 3,
    LONG_TTL_S = 36000,
    KEYS_MAX = WORLD_KEYS_MAX / MEDIA
};

typedef struct service {
    process process;
    client client; /* what its users start from */
} service;

typedef struct user {
    client client;
    service *service;
    pthread_t thread;
} user;

/* What the callers of one schedule have in common. */
static struct {
    uint32_t key_count; /* for each medium */
    uint32_t media;     /* a bit for each */
    bool records_expire;
    client client;
} habits;

static uint32_t pick_key(dice *luck, const request *kind)
{
    return kind->medium * KEYS_MAX + dice_below(luck, habits.key_count);
}

static medium pick_medium(dice *luck)
{
    medium picked;
    do
        picked = dice_below(luck, MEDIA);
    while (!(habits.media >> picked & 1));
    return picked;
}

static void on_run(idem_call *call, const request *asked, const trail *by)
{
    if (asked->transactional) {
        store_write(idem_call_transaction(call), *by);
        return;
    }
    /* Nothing here stalls a thread between its last look at the lease and its handler. */
    const bool claim_is_lost = !world.ignores_tokens && /* sabotage is for the checker */
                               !world_is_leased(world.log->events[by->run].claim);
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
        const request kind = client_pick_kind(&self->client, luck, pick_medium(luck));
        const way how = dice_below(luck, WAY_COUNT);
        /* Now and then, more than a batch takes at a time. */
        const uint32_t most = how != WAY_BLOCKING && dice_chance(luck, 10) ? 80 : 5;
        client_dispatch(&self->client, how, kind, dice_between(luck, 1, most));
        for (int tries = 0; tries < 10; tries++)
            if (world_strikes(FAULT_FORGET))
                client_forget(&self->client, dice_below(luck, habits.key_count));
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
    options.observer = witness_notice;
    const store_shape shape = dice_below(luck, STORE_SHAPES);
    *opened = (service){ .client = habits.client };
    idem_store *const store = store_new(shape, &opened->process);
    REQUIRE(idem_bus_open_store(&opened->client.bus, store, &options, NULL) == IDEM_OK);
    opened->client.store = store;
    opened->client.ttl_ms = (uint32_t)options.ttl_s * 1000;
    opened->client.lease_ms = (uint32_t)options.lease_ms;
    if (shape == STORE_IMMEDIATE)
        opened->client.transactions = 0;
}

/* Callers all agree on a habit in some schedules, as the instances of one service would. */
static void pick_habits(dice *luck)
{
    habits.key_count = dice_between(luck, 1, KEYS_MAX);
    habits.media = dice_between(luck, 1, (1 << MEDIA) - 1);
    habits.records_expire = dice_chance(luck, 500);
    habits.client = (client){
        .log = world.log,
        .pick_key = pick_key,
        .on_run = on_run,
        .mishaps = 400,
        .slow_handlers = 400,
        .slow_ms_max = 4 * WORLD_LEASE_MS,
    };
    habits.client.reruns = 500 * dice_below(luck, 3);
    habits.client.transactions = (const uint32_t[]){ 0, 500, 500, 1000 }[dice_below(luck, 4)];
    habits.client.other_payloads = dice_chance(luck, 400) ? 200 : 0;
    habits.client.nestings = 250 * dice_below(luck, 3);
    habits.client.handoffs = 200 * dice_below(luck, 2);
}

/* Once all is calm and every lease has lapsed, no key may still be held. */
static void audit(void)
{
    test_sleep_ms(WORLD_LEASE_MS);
    service auditor;
    open_service(&auditor);
    client *const asker = &auditor.client;
    asker->slow_handlers = asker->mishaps = asker->nestings = 0;
    for (uint32_t key = 0; key < WORLD_KEYS_MAX; key++) {
        const medium by = key / KEYS_MAX;
        if (key % KEYS_MAX >= habits.key_count || !((habits.media | 1) >> by & 1))
            continue;
        const idem_status status = client_ask(asker, (request){ .key = key, .medium = by });
        REQUIRE(status != IDEM_ERR_IN_PROGRESS && status != IDEM_ERR_STORE);
    }
    client_close(asker);
    idem_bus_close(asker->bus);
}

static void play(void)
{
    dice *const luck = &world.dice;
    pick_habits(luck);

    service services[SERVICES_MAX];
    user users[SERVICES_MAX * THREADS_PER_SERVICE_MAX];
    const uint32_t service_count = dice_between(luck, 1, SERVICES_MAX);
    size_t user_count = 0;
    for (service *each = services; each < services + service_count; each++) {
        open_service(each);
        for (uint32_t left = dice_between(luck, 1, THREADS_PER_SERVICE_MAX); left > 0; left--) {
            user *const added = &users[user_count++];
            *added = (user){ .client = each->client, .service = each };
            added->client.dice = (dice){ dice_next(luck) };
            pthread_create(&added->thread, NULL, use_bus, added);
        }
    }
    for (size_t i = 0; i < user_count; i++)
        pthread_join(users[i].thread, NULL);

    world_heal();
    bool crashed = false;
    for (service *each = services; each < services + service_count; each++) {
        idem_bus_close(each->client.bus);
        crashed |= each->process.crashed;
    }
    /* A process that lives to close its bus gets every ending to the store. */
    REQUIRE(crashed || habits.records_expire || !world_unfinished_claim());
    audit();
}

void play_drivers(void)
{
    scheduler_run(play);
}
