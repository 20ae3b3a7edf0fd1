#include "failovers.h"

#include "base/common.h"

#include <inttypes.h>

enum { LIMIT_MS = 60000, LOOK_EVERY_MS = 25, ASK_EVERY_MS = 6000, SERVED_KEYS = 3 };

/* Sentinel has no forced failovers, so they come last. */
typedef enum failover { KILLED, PLANNED, STOPPED, FORCED, TAKEN_OVER } failover;

static void set_lags(const replication *set, dice *luck, uint32_t most_ms)
{
    for (const node *each = set->nodes; each < set->nodes + set->count; each++)
        for (size_t i = 0; i < RELAY_LAGS; i++)
            each->relay->lags_ms[i] = (int)(most_ms >> dice_below(luck, 5));
}

static bool is_served(const workload *load, uint32_t worker, uint32_t shard)
{
    return load->notices[worker][shard][IDEM_NOTICE_STARTED] >= SERVED_KEYS &&
           load->notices[worker][shard][IDEM_NOTICE_RECORDED] >= SERVED_KEYS;
}

/* Wait until the shard grants claims to every worker and records its outcomes. Returns how long. */
static int64_t await_service(workload *load, uint32_t shard)
{
    const int64_t start_ms = test_now_ms();
    for (uint32_t worker = 0; worker < WORKERS; worker++) {
        load->notices[worker][shard][IDEM_NOTICE_STARTED] = 0;
        load->notices[worker][shard][IDEM_NOTICE_RECORDED] = 0;
    }
    for (uint32_t worker = 0; worker < WORKERS; worker++) {
        for (; !is_served(load, worker, shard); test_sleep_ms(5)) {
            const bool service_is_overdue = test_now_ms() > start_ms + LIMIT_MS;
            if (service_is_overdue)
                printf("Worker %u is not served: %s\n", worker, load->last_errors[worker].message);
            REQUIRE(!service_is_overdue);
        }
    }
    return test_now_ms() - start_ms;
}

/* Redis refuses or drops such a request while it is still busy with the last failover. */
static bool request_failover(replication *set, const node *old, failover kind, dice *luck)
{
    if (!set->is_cluster)
        return test_redis_says(&set->sentinels[dice_below(luck, SENTINELS)], "OK",
                               "SENTINEL failover main");
    const node *const replica = &set->nodes[(size_t)(old - set->nodes + set->shards) % set->count];
    return test_redis_says(&replica->server, "OK",
                           kind == FORCED       ? "CLUSTER FAILOVER FORCE"
                           : kind == TAKEN_OVER ? "CLUSTER FAILOVER TAKEOVER"
                                                : "CLUSTER FAILOVER");
}

static void depose(replication *set, node *old, failover kind, dice *luck)
{
    const uint32_t shard = (uint32_t)(old - set->nodes) % set->shards;
    int64_t ask_at_ms = kind == KILLED || kind == STOPPED ? INT64_MAX : 0;
    if (kind == KILLED) {
        old->relay->crashes++;
        test_redis_kill(&old->server);
    } else if (kind == STOPPED) {
        test_redis_freeze(&old->server);
    }
    for (const int64_t limit_ms = test_now_ms() + LIMIT_MS; !replication_primary(set, shard, old);
         test_sleep_ms(LOOK_EVERY_MS)) {
        REQUIRE(test_now_ms() < limit_ms);
        if (test_now_ms() >= ask_at_ms && request_failover(set, old, kind, luck))
            ask_at_ms = test_now_ms() + ASK_EVERY_MS;
    }
}

void fail_over(replication *set, workload *load, dice *luck, failover_tally *done)
{
    const uint32_t shard = (uint32_t)(done->count % set->shards);
    const failover kind = done->count % (set->is_cluster ? FAILOVER_KINDS : FORCED);

    /* A busy machine can bring on a failover of its own. */
    node *old;
    AWAIT_FOR(LIMIT_MS,
              replication_is_settled(set) && (old = replication_primary(set, shard, NULL)),
              test_sleep_ms(LOOK_EVERY_MS));

    /* A worker that has yet to open its bus knows only the first node. */
    await_service(load, shard);

    /* From a lag that callers can wait out to one that they cannot. */
    set_lags(set, luck, dice_chance(luck, 300) ? 4 * TIMEOUT_MS : TIMEOUT_MS / 2);
    test_sleep_ms(dice_between(luck, 50, TIMEOUT_MS));
    depose(set, old, kind, luck);
    set_lags(set, luck, 8);

    /* A stopped primary that wakes at once still has callers, and takes itself for the primary. */
    const bool wakes_early = kind == STOPPED && dice_chance(luck, 500);
    if (wakes_early)
        test_redis_thaw(&old->server);
    done->longest_wait_ms = idem_max(done->longest_wait_ms, await_service(load, shard));
    if (kind == KILLED)
        test_redis_restart(&old->server);
    else if (kind == STOPPED && !wakes_early)
        test_redis_thaw(&old->server);

    AWAIT_FOR(LIMIT_MS, replication_is_settled(set), test_sleep_ms(LOOK_EVERY_MS));
    set_lags(set, luck, 0);
    await_service(load, shard);
    done->kinds[kind]++;
    done->count++;
}

/* Each of a worker's connections may leave one session waiting, and open another. */
enum { SESSIONS_MAX = WORKERS * 2 * (2 * WORKER_CONNECTIONS_MAX + 2) };

static void count_sessions(const standbys *set, failover_tally *done)
{
    done->most_sessions = idem_max(done->most_sessions, standbys_count_sessions(set));
    REQUIRE(done->most_sessions <= SESSIONS_MAX);
}

void fail_over_postgresql(standbys *set, workload *load, dice *luck, failover_tally *done)
{
    const failover kind = done->count % 2 ? STOPPED : KILLED;
    test_postgresql *const old = &set->nodes[set->primary];
    await_service(load, 0);
    set->relay->lags_ms[0] = dice_chance(luck, 300) ? 4 * TIMEOUT_MS : TIMEOUT_MS / 5;
    test_sleep_ms(dice_between(luck, 50, 2 * TIMEOUT_MS));
    if (kind == KILLED)
        test_postgresql_kill(old);
    else
        test_postgresql_freeze(old, true);
    standbys_promote(set);

    /* One that wakes takes itself for the primary, and waits for the standby that it has lost. */
    const bool wakes_early = kind == STOPPED && dice_chance(luck, 500);
    if (wakes_early)
        test_postgresql_freeze(old, false);
    if (done->count % 10 == 5)
        test_sleep_ms(20 * TIMEOUT_MS);
    count_sessions(set, done);
    standbys_add(set);
    done->longest_wait_ms = idem_max(done->longest_wait_ms, await_service(load, 0));
    count_sessions(set, done);

    if (kind == STOPPED)
        test_postgresql_freeze(old, false);
    test_postgresql_stop(old);
    done->kinds[kind]++;
    done->count++;
}

void failovers_print(const failover_tally *done, FILE *out)
{
    static const char *const names[FAILOVER_KINDS] = {
        [KILLED] = "primaries killed",   [PLANNED] = "planned failovers",
        [STOPPED] = "primaries stopped", [FORCED] = "forced failovers",
        [TAKEN_OVER] = "takeovers",
    };
    for (size_t kind = 0; kind < FAILOVER_KINDS; kind++)
        if (done->kinds[kind] > 0)
            fprintf(out, "  %12" PRIu64 " %s\n", done->kinds[kind], names[kind]);
    if (done->count > 0)
        fprintf(out, "  Every worker was served again within %" PRId64 " ms of each promotion.\n",
                done->longest_wait_ms);
    if (done->most_sessions > 0)
        fprintf(out, "  No primary had more than %" PRId64 " of their sessions.\n",
                done->most_sessions);
}
