#include "load.h"

#include "bench/measure.h"

static bool is_protected(const load *work)
{
    return strcmp(work->path, "/payments") == 0;
}

typedef struct outcome {
    double rate, requests, bad_statuses;
    long runs;
} outcome;

/* wrk counts in whole seconds, but reports what it has done when it is interrupted. */
static outcome drive(const load *work)
{
    char command[1024], line[512];
    snprintf(command, sizeof command,
             "timeout --foreground -s INT %g wrk -t1 -c64 -d60s -s '%s/keys.lua' "
             "http://127.0.0.1:%d%s -- %s %d %ld | tail -n 1",
             work->seconds, PEERS, work->server.port, work->path, work->replay ? "replay" : "first",
             work->items, work->replay_keys);
    const long runs_before = program_stat(work->server, "handler_runs");
    FILE *const output = popen(command, "r");
    REQUIRE(output && fgets(line, sizeof line, output) && pclose(output) == 0);
    REQUIRE(bench_number_after(line, "\"socket_errors\":") == 0);
    return (outcome){
        .rate = bench_number_after(line, "\"req_per_s\":"),
        .requests = bench_number_after(line, "\"requests\":"),
        .bad_statuses = bench_number_after(line, "\"bad_status\":"),
        .runs = program_stat(work->server, "handler_runs") - runs_before,
    };
}

void load_warm_up(const load *work)
{
    for (int tries = 0;; tries++) {
        REQUIRE(tries < 20);
        const outcome done = drive(work);
        if (!work->replay || done.requests > (double)work->replay_keys + 64)
            return;
    }
}

double load_round(void *context)
{
    const load *const work = context;
    const outcome done = drive(work);
    REQUIRE(!is_protected(work) || done.bad_statuses == 0);
    REQUIRE(work->replay || !is_protected(work) ? done.runs == 0
                                                : (double)done.runs >= done.requests);
    return done.rate;
}
