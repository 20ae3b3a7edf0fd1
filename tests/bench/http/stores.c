/*
 * Requests per second on the store in IDEM_TEST_URL, beside the same server's unprotected route.
 * The server has one core and wrk the other; the store's own server may use either.
 */
#include "bench/measure.h"
#include "load.h"

int main(void)
{
    const char *const store = bench_store_name();
    load loads[] = { { .path = "/other" },
                     { .path = "/payments" },
                     { .path = "/payments", .replay = true } };
    enum { LOADS = sizeof loads / sizeof *loads };

    /* One server each, so that no round's last requests count as the next one's. */
    bench_pin(0);
    for (load *work = loads; work < loads + LOADS; work++) {
        work->server = PROGRAM(HTTP_PAYMENTS, "--port", "PORT", "--store", getenv("IDEM_TEST_URL"));
        work->seconds = 0.17;
        work->replay_keys = 500;
    }
    bench_pin(1);

    static const struct {
        const char *name;
        int items;
    } bodies[] = { { "56 bytes", 0 }, { "1 KiB", 20 }, { "10 KiB", 200 } };
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++) {
        for (load *work = loads; work < loads + LOADS; work++)
            work->items = bodies[i].items;
        load_warm_up(&loads[2]);
        char title[96];
        snprintf(title, sizeof title, "HTTP over %s, 64 connections, %s of JSON", store,
                 bodies[i].name);
        bench_compare(title, "requests/s", 3,
                      (bench_contender[]){ { "unprotected 404", load_round, &loads[0] },
                                           { "first", load_round, &loads[1] },
                                           { "replay", load_round, &loads[2] },
                                           { 0 } });
    }
    for (load *work = loads; work < loads + LOADS; work++)
        test_kill(work->server.pid);
    return 0;
}
