/* Payments through each of idem's interfaces. */
#include "workload.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pay command_for(const workload *work, size_t index, char *key)
{
    write_key(work, index, key);
    return (pay){ key, payment_account, 1500, "EUR" };
}

static void verify(const pay *cmd, const payment *result, const idem_reply *reply)
{
    if (reply->status != IDEM_OK)
        test_die(__FILE__, __LINE__, reply->error.message);
    REQUIRE(memcmp(result->id + 4, cmd->key + KEY_LENGTH - 12, 12) == 0);
}

void blocking(const workload *work, size_t from, size_t to, double *latencies)
{
    idem_reply reply = IDEM_REPLY_INIT;
    for (size_t i = from; i < to; i++) {
        char key[KEY_LENGTH + 1];
        pay cmd = command_for(work, i, key);
        payment result;
        double start = latencies ? bench_seconds() : 0;
        idem_dispatch(work->bus, work->command, &cmd, &result, &reply);
        if (latencies)
            latencies[i] = bench_seconds() - start;
        verify(&cmd, &result, &reply);
    }
    idem_reply_free(&reply);
}

void batched(const workload *work, size_t from, size_t to, double *latencies)
{
    char keys[IN_FLIGHT][KEY_LENGTH + 1];
    pay cmds[IN_FLIGHT];
    payment results[IN_FLIGHT];
    idem_reply *replies = calloc(IN_FLIGHT, sizeof *replies);
    for (size_t first = from; first < to; first += IN_FLIGHT) {
        size_t count = to - first < IN_FLIGHT ? to - first : IN_FLIGHT;
        for (size_t i = 0; i < count; i++)
            cmds[i] = command_for(work, first + i, keys[i]);
        double start = bench_seconds();
        idem_dispatch_many(work->bus, work->command, cmds, count, results, replies);
        double seconds = bench_seconds() - start;
        for (size_t i = 0; i < count; i++) {
            verify(&cmds[i], &results[i], &replies[i]);
            if (latencies)
                latencies[first + i] = seconds;
        }
    }
    for (size_t i = 0; i < IN_FLIGHT; i++)
        idem_reply_free(&replies[i]);
    free(replies);
}

typedef struct loop_run {
    const workload *work;
    idem_loop *loop;
    size_t next, to, unanswered;
    double *latencies;
} loop_run;

/* Submits its next payment as soon as its last one is answered. */
typedef struct loop_client {
    loop_run *run;
    size_t index;
    double start;
    char key[KEY_LENGTH + 1];
    pay cmd;
    payment result;
    idem_reply reply;
} loop_client;

static idem_callback on_answer;

static void submit_next(loop_client *client)
{
    loop_run *run = client->run;
    if (run->next == run->to) {
        idem_reply_free(&client->reply);
        return;
    }
    client->index = run->next++;
    client->cmd = command_for(run->work, client->index, client->key);
    client->start = run->latencies ? bench_seconds() : 0;
    REQUIRE(idem_submit(run->loop, run->work->command, &client->cmd, &client->result,
                        &client->reply, on_answer, client) == IDEM_OK);
}

static void on_answer(void *context, idem_reply *reply)
{
    loop_client *client = context;
    verify(&client->cmd, &client->result, reply);
    if (client->run->latencies)
        client->run->latencies[client->index] = bench_seconds() - client->start;
    client->run->unanswered--;
    submit_next(client);
}

void looped(const workload *work, size_t from, size_t to, double *latencies)
{
    loop_run run = { .work = work, .next = from, .to = to, .unanswered = to - from };
    run.latencies = latencies;
    REQUIRE(idem_loop_open(&run.loop, work->bus, NULL, NULL) == IDEM_OK);
    loop_client clients[IN_FLIGHT];
    for (size_t i = 0; i < IN_FLIGHT; i++) {
        clients[i] = (loop_client){ .run = &run };
        submit_next(&clients[i]);
    }
    while (run.unanswered > 0) {
        struct pollfd watched = { .fd = idem_loop_fd(run.loop), .events = POLLIN };
        poll(&watched, 1, idem_loop_timeout_ms(run.loop));
        idem_loop_process(run.loop);
    }
    idem_loop_close(run.loop);
}

typedef struct thread_share {
    pthread_t thread;
    const workload *work;
    size_t from, to;
    double *latencies;
} thread_share;

static void *do_share(void *argument)
{
    const thread_share *share = argument;
    blocking(share->work, share->from, share->to, share->latencies);
    return NULL;
}

void by_threads(const workload *work, size_t from, size_t to, double *latencies)
{
    thread_share shares[IN_FLIGHT];
    size_t threads = (size_t)work->threads;
    for (size_t i = 0; i < threads; i++) {
        shares[i] = (thread_share){ .work = work,
                                    .from = from + (to - from) * i / threads,
                                    .to = from + (to - from) * (i + 1) / threads };
        shares[i].latencies = latencies;
        REQUIRE(pthread_create(&shares[i].thread, NULL, do_share, &shares[i]) == 0);
    }
    for (size_t i = 0; i < threads; i++)
        pthread_join(shares[i].thread, NULL);
}
