/* Dispatches in every way with a short TTL, and checks that nothing piles up. */
#include "arguments.h"
#include "client/client.h"
#include "support/redis/server.h"

#include <dirent.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

enum {
    THREADS = 2,
    KEEPER_THREADS = 2,
    RECENT_KEYS = 100,
    GROUP = 100,
    EXPIRY_TRIES = 300,
    /* What may be at its high-water mark after a later stretch: buffers, and free lists. */
    HEAP_SLACK_BYTES = 256 << 10,
};

static const char *const stores[] = { "memory", "redis", NULL };

static _Atomic uint32_t keys_used;
static _Atomic uint64_t dispatched;
static uint64_t stretch_end;

/* Defined when a sanitizer has replaced malloc(). */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static size_t heap_bytes(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static size_t resident_bytes(void)
{
    FILE *const file = fopen("/proc/self/statm", "re");
    size_t pages;
    REQUIRE(file && fscanf(file, "%*u %zu", &pages) == 1);
    fclose(file);
    return pages * (size_t)sysconf(_SC_PAGESIZE);
}

static size_t count_entries(const char *path)
{
    DIR *const folder = opendir(path);
    REQUIRE(folder);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static size_t descriptors(void)
{
    return count_entries("/proc/self/fd") - 1;
}

static size_t threads(void)
{
    return count_entries("/proc/self/task");
}

static void print_footprint(void)
{
    printf("%12" PRIu64 " %10zu %14zu %12zu %8zu\n", (uint64_t)dispatched, heap_bytes() >> 10,
           resident_bytes() >> 10, descriptors(), threads());
}

static uint32_t pick_key(dice *luck, const request *kind)
{
    (void)kind;
    return dice_chance(luck, 700) ? keys_used++ : keys_used - dice_below(luck, RECENT_KEYS);
}

static void *dispatch_stretch(void *argument)
{
    client *const user = argument;
    while (dispatched < stretch_end) {
        const request kind = client_pick_kind(user, &user->dice, dice_below(&user->dice, MEDIA));
        dispatched += client_dispatch(user, dice_below(&user->dice, WAY_COUNT), kind, GROUP);
    }
    client_close(user);
    return NULL;
}

/* Threads and loops come and go with each stretch, so that what they leave behind counts too. */
static void run_stretch(idem_bus *bus, uint64_t length)
{
    stretch_end += length;
    client users[THREADS];
    pthread_t handles[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        users[i] = (client){
            .bus = bus,
            .dice = { stretch_end + i },
            .pick_key = pick_key,
            .reruns = 500,
            .other_payloads = 20,
            .mishaps = 100,
            .nestings = 100,
        };
        REQUIRE(pthread_create(&handles[i], NULL, dispatch_stretch, &users[i]) == 0);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(handles[i], NULL);
}

int main(int argc, char **argv)
{
    uint64_t on_redis = 0, dispatches = 10000000, stretches = 10;
    read_arguments(
        argc, argv,
        (const argument[]){
            { "store", &on_redis, .help = "what to run against (memory)", .choices = stores },
            { "dispatches", &dispatches, .help = "how many in all (10000000)" },
            { "stretches", &stretches,
              .help = "how often to let records expire, and measure (10)" },
            { 0 },
        });
    test_redis server = on_redis ? test_redis_start(NULL) : (test_redis){ .url = "memory:" };
    const size_t descriptors_before = descriptors();
    const size_t threads_before = threads();

    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.ttl_s = options.unsettled_ttl_s = 1;
    options.lease_ms = 500; /* a fence lasts for that much longer than the TTL */
    options.wait_ms = 1;
    options.early_reply = 1;
    options.max_connections = 1;
    idem_bus *bus;
    REQUIRE(idem_bus_open(&bus, server.url, &options, NULL) == IDEM_OK);

    /* A few dispatches open what stays open. They are too few to hide a leak in the baseline. */
    run_stretch(bus, 4 * GROUP);
    const size_t heap_limit = heap_bytes() + HEAP_SLACK_BYTES;
    const size_t descriptor_limit = descriptors() + KEEPER_THREADS; /* each may yet dial */
    printf("%12s %10s %14s %12s %8s\n", "dispatches", "heap KiB", "resident KiB", "descriptors",
           "threads");
    print_footprint();
    for (uint64_t stretch = 0; stretch < stretches; stretch++) {
        run_stretch(bus, (dispatches + stretches - 1) / stretches);
        AWAIT(!on_redis || test_redis_run(&server, "DBSIZE") == 0);
        AWAIT(threads() == threads_before + KEEPER_THREADS);
        for (int tries = 0; heap_bytes() > heap_limit && tries < EXPIRY_TRIES; tries++)
            test_sleep_ms(100);
        print_footprint();
        REQUIRE(heap_bytes() <= heap_limit && descriptors() <= descriptor_limit);
    }
    REQUIRE(idem_bus_count(bus, IDEM_NOTICE_RECORDED) > dispatches / 2);

    idem_bus_close(bus);
    /* A thread that has been joined can stay listed for a moment. */
    AWAIT(threads() == threads_before);
    REQUIRE(descriptors() == descriptors_before);
    puts("Closing the bus left no thread and no descriptor behind.");
    if (on_redis)
        test_redis_stop(&server);
    return 0;
}
