#include "bench/measure.h"

#include "support/process.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CONTENDERS_MAX = 8, ROUNDS_MAX = 101 };

double bench_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void bench_pin(int core)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int i = 0; i < sysconf(_SC_NPROCESSORS_ONLN); i++)
        if (core < 0 || core == i)
            CPU_SET(i, &cores);
    REQUIRE(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

double bench_number_after(const char *text, const char *label)
{
    const char *const found = strstr(text, label);
    REQUIRE(found);
    return strtod(found + strlen(label), NULL);
}

const char *bench_store_name(void)
{
    static const char *const names[][2] = {
        { "memory:", "memory" },
        { "redis:", "Redis" },
        { "redis+cluster:", "Redis Cluster" },
        { "sqlite:", "SQLite" },
        { "postgresql:", "PostgreSQL without fsync" },
    };
    const char *const url = getenv("IDEM_TEST_URL");
    for (size_t i = 0; url && i < sizeof names / sizeof *names; i++)
        if (strncmp(url, names[i][0], strlen(names[i][0])) == 0)
            return names[i][1];
    test_die(__FILE__, __LINE__, "IDEM_TEST_URL names no store; run this under with-store");
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_percentile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, ascending);
    return values[(size_t)((double)(count - 1) * fraction)];
}

void bench_compare(const char *work, const char *unit, int rounds,
                   const bench_contender contenders[])
{
    size_t count = 0;
    while (contenders[count].name)
        count++;
    REQUIRE(count <= CONTENDERS_MAX && rounds <= ROUNDS_MAX);

    double figures[CONTENDERS_MAX][ROUNDS_MAX];
    for (int round = 0; round < rounds; round++)
        for (size_t i = 0; i < count; i++)
            figures[i][round] = contenders[i].round(contenders[i].context);

    printf("%s\n", work);
    double first = bench_percentile(figures[0], (size_t)rounds, 0.5);
    for (size_t i = 0; i < count; i++) {
        double median = bench_percentile(figures[i], (size_t)rounds, 0.5);
        printf("  %-36s %12.*f %s", contenders[i].name, median < 100 ? 2 : 0, median, unit);
        if (i > 0)
            printf("   %s / this = %.2f", contenders[0].name, first / median);
        printf("\n");
    }
    fflush(stdout);
}
