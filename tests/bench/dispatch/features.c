/*
 * What sealing, recovery and a former identity cost, through each interface, on the store in
 * IDEM_TEST_URL. Each figure is the rate with the feature over that of a plain command.
 */
#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEAL_KEY "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

enum { FEATURES = 4, ROUNDS = 3 };

static const char *const feature_names[FEATURES] = { "plain", "sealed", "durable", "former key" };
static const workload features[FEATURES] = {
    { .name = "pay" },
    { .name = "pay", .seal_keys = SEAL_KEY },
    { .name = "pay_durably" },
    { .name = "pay_scoped.2" },
};

static void compare_features(const char *interface, driver *drive, size_t count, bool replay)
{
    double rates[FEATURES][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < FEATURES; i++) {
            workload work = features[i];
            work.drive = drive;
            work.url = getenv("IDEM_TEST_URL");
            work.count = count;
            work.replay = replay;
            work.threads = IN_FLIGHT;
            work.untimed_ops = true;
            rates[i][round] = own_round(&work);
        }
    }
    const double plain = bench_percentile(rates[0], ROUNDS, 0.5);
    printf("  %-10s %-6s %8.0f /s", interface, replay ? "replay" : "first", plain);
    for (size_t i = 1; i < FEATURES; i++)
        printf("   %s %.2f", feature_names[i], bench_percentile(rates[i], ROUNDS, 0.5) / plain);
    printf("\n");
}

static void compare_interfaces(const char *size)
{
    const bool in_memory = strcmp(bench_store_name(), "memory") == 0;
    const size_t many = in_memory ? 25600 : 2560;
    printf("Features on %s, with a command and a result of %s\n", bench_store_name(), size);
    for (int replay = 0; replay < 2; replay++) {
        compare_features("blocking", blocking, in_memory ? many : 200, replay);
        compare_features("batch", batched, many, replay);
        compare_features("event loop", looped, many, replay);
        compare_features("64 threads", by_threads, many, replay);
    }
}

int main(void)
{
    compare_interfaces("the usual size");
    static char account[650], status[420];
    payment_account = memset(account, 'a', sizeof account - 1);
    payment_status = memset(status, 's', sizeof status - 1);
    compare_interfaces("ten times that");
}
