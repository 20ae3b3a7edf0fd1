#include "faults.h"

#include "base/clock.h"

#include <inttypes.h>
#include <signal.h>

enum { TICK_MS = 5, CALM_MS = 40, SPOTLIT_KINDS = 2 };

static void resume_workers(nemesis *self, int64_t now_ms)
{
    for (uint32_t worker = 0; worker < WORKERS; worker++) {
        if (self->stopped_until_ms[worker] && self->stopped_until_ms[worker] <= now_ms) {
            REQUIRE(kill(self->load->pids[worker], SIGCONT) == 0);
            self->stopped_until_ms[worker] = 0;
        }
    }
}

void heal_workers(nemesis *self)
{
    resume_workers(self, INT64_MAX);
}

static void pass_time(nemesis *self, int64_t ms)
{
    for (const int64_t end_ms = idem_now_ms() + ms; idem_now_ms() < end_ms;) {
        test_sleep_ms(TICK_MS);
        resume_workers(self, idem_now_ms());
    }
}

/* From much less than a timeout to more than a lease. */
static uint32_t some_time_ms(nemesis *self)
{
    return dice_between(&self->dice, TIMEOUT_MS / 10, 3 * LEASE_MS / 2);
}

static uint32_t any_server(nemesis *self)
{
    return dice_below(&self->dice, self->store->count);
}

static test_proxy *any_proxy(nemesis *self)
{
    return self->store->proxies[any_server(self)];
}

/* Set a countdown, and tell whether anything met it. */
static bool count_down(nemesis *self, atomic_int *countdown)
{
    const int asked = (int)dice_between(&self->dice, 1, 12);
    *countdown = asked;
    for (int waited_ms = 0; *countdown > 0 && waited_ms < LEASE_MS; waited_ms += TICK_MS)
        pass_time(self, TICK_MS);
    return atomic_exchange(countdown, 0) < asked;
}

/* Half of the time, one that is in a handler, which is the worst moment. */
static uint32_t pick_victim(nemesis *self)
{
    const uint32_t worker = dice_below(&self->dice, WORKERS);
    if (self->load->ignores_tokens || dice_chance(&self->dice, 500))
        count_down(self, &self->load->lures[worker]);
    return worker;
}

static bool kill_worker(nemesis *self)
{
    const uint32_t worker = pick_victim(self);
    self->stopped_until_ms[worker] = 0;
    workload_replace(self->load, worker, &self->dice);
    return true;
}

/* It stays stopped through the next few faults. */
static bool stop_worker(nemesis *self)
{
    const uint32_t worker = pick_victim(self);
    REQUIRE(kill(self->load->pids[worker], SIGSTOP) == 0);
    self->stopped_until_ms[worker] = idem_now_ms() + LEASE_MS / 2 + some_time_ms(self);
    return true;
}

static bool drop_requests(nemesis *self)
{
    return count_down(self, &any_proxy(self)->cut_requests);
}

static bool drop_answers(nemesis *self)
{
    return count_down(self, &any_proxy(self)->cut_answers);
}

/* The cut at the end frees any handler that waits for its own SQL, which has no timeout. */
static bool swallow_answers(nemesis *self)
{
    test_proxy *const proxy = any_proxy(self);
    const bool met = count_down(self, &proxy->mute_answers);
    pass_time(self, TIMEOUT_MS + TIMEOUT_MS / 4);
    test_proxy_cut(proxy);
    return met;
}

/* A request that is held for longer than a timeout arrives after its sender has given up. */
static bool delay_traffic(nemesis *self)
{
    test_proxy *const proxy = any_proxy(self);
    proxy->delay_ms = (int)some_time_ms(self);
    pass_time(self, dice_between(&self->dice, TICK_MS, TIMEOUT_MS));
    proxy->delay_ms = 0;
    return true;
}

static bool cut_connections(nemesis *self)
{
    test_proxy_cut(any_proxy(self));
    return true;
}

static bool cut_off_store(nemesis *self)
{
    const servers *const store = self->store;
    for (uint32_t i = 0; i < store->count; i++) {
        store->proxies[i]->refuse = true;
        test_proxy_cut(store->proxies[i]);
    }
    history_add(self->load->log, (event){ .kind = EVENT_OUTAGE });
    pass_time(self, some_time_ms(self));
    history_add(self->load->log, (event){ .kind = EVENT_RECOVERY });
    for (uint32_t i = 0; i < store->count; i++)
        store->proxies[i]->refuse = false;
    return true;
}

static bool restart_server(nemesis *self)
{
    servers_restart(self->store, any_server(self));
    return true;
}

static bool freeze_server(nemesis *self)
{
    const uint32_t which = any_server(self);
    servers_freeze(self->store, which, true);
    pass_time(self, some_time_ms(self));
    servers_freeze(self->store, which, false);
    return true;
}

static bool flush_scripts(nemesis *self)
{
    if (self->store->kind == BACKEND_POSTGRESQL)
        return false;
    test_redis_run(&self->store->redis.nodes[any_server(self)], "SCRIPT FLUSH");
    return true;
}

/* New keys go into the spotlight just before their slots start to move, or just after. */
static bool reshard(nemesis *self)
{
    if (self->store->kind != BACKEND_CLUSTER)
        return false;
    slot_move moves[SPOTLIT_KINDS * SPOTLIT];
    size_t count = 0;
    for (uint32_t i = 0; i < SPOTLIT_KINDS * SPOTLIT; i++) {
        const uint32_t key = workload_new_key(self->load, i % SPOTLIT_KINDS);
        _Atomic uint32_t *const spot =
            &self->load->keys[i % SPOTLIT_KINDS].spotlit[i / SPOTLIT_KINDS];
        const slot_move move = servers_plan_move(self->store, key);
        if (!move.from)
            continue;
        if (dice_chance(&self->dice, 500)) {
            *spot = key;
            pass_time(self, TICK_MS);
        }
        test_cluster_begin_move(move.from, move.to, move.slot);
        *spot = key;
        moves[count++] = move;
    }
    pass_time(self, CALM_MS);
    for (size_t i = 0; i < count; i++)
        test_cluster_move_keys(moves[i].from, moves[i].to, moves[i].slot, 2);
    drop_answers(self);
    for (size_t i = 0; i < count; i++)
        test_cluster_end_move(moves[i].from, moves[i].to, moves[i].slot);
    return count > 0;
}

static const struct {
    const char *name;
    bool (*inflict)(nemesis *self);
} faults[FAULT_KINDS] = {
    { "workers killed", kill_worker },
    { "workers stopped", stop_worker },
    { "bursts of dropped requests", drop_requests },
    { "bursts of dropped answers", drop_answers },
    { "spells of silence", swallow_answers },
    { "spells of delay", delay_traffic },
    { "cuts of all connections to a server", cut_connections },
    { "outages", cut_off_store },
    { "servers killed and restarted", restart_server },
    { "servers stopped", freeze_server },
    { "script flushes", flush_scripts },
    { "reshardings", reshard },
};

static uint32_t deal(nemesis *self)
{
    if (self->left_in_deck == 0)
        for (; self->left_in_deck < FAULT_KINDS; self->left_in_deck++)
            self->deck[self->left_in_deck] = self->left_in_deck;
    uint32_t *const card = &self->deck[dice_below(&self->dice, self->left_in_deck)];
    const uint32_t kind = *card;
    *card = self->deck[--self->left_in_deck];
    return kind;
}

bool inflict_fault(nemesis *self)
{
    /* A fault should meet work in flight, but now and then the last one's wreckage instead. */
    const uint64_t enough = self->load->answered + self->answers_between;
    const int limit_ms = dice_chance(&self->dice, 200) ? 0 : 5 * LEASE_MS;
    for (int waited_ms = 0; waited_ms < limit_ms && self->load->answered < enough;
         waited_ms += TICK_MS)
        pass_time(self, TICK_MS);

    /* Tokens matter most when an owner comes back late, or a claim times out. */
    if (self->load->ignores_tokens)
        return stop_worker(self) && swallow_answers(self);

    const uint32_t kind = deal(self);
    const bool inflicted = faults[kind].inflict(self);
    self->inflicted[kind] += inflicted;
    return inflicted;
}

void faults_print(const nemesis *self, FILE *out)
{
    for (uint32_t kind = 0; kind < FAULT_KINDS; kind++)
        if (self->inflicted[kind] > 0)
            fprintf(out, "  %12" PRIu64 " %s\n", self->inflicted[kind], faults[kind].name);
}
