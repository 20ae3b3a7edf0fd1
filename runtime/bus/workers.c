#include "bus/workers.h"

#include "base/thread.h"
#include "bus/frame.h"

#include <stdlib.h>

static void *work(void *argument);

static bool add_thread(idem_workers *workers)
{
    const bool added = workers->thread_count < workers->work.thread_limit &&
                       idem_thread_start(&workers->threads[workers->thread_count], work, workers);
    workers->thread_count += added;
    return added;
}

static void shed(idem_workers *workers)
{
    for (struct idem_attempt *attempt; (attempt = TAILQ_FIRST(&workers->attempts));) {
        TAILQ_REMOVE(&workers->attempts, attempt, mail_link);
        workers->unfinished--;
        attempt->turned_away = true;
        idem_mailbox_send(workers->work.home, &attempt, 1);
    }
}

/*
 * Unlock, with one thread on its way to whatever is queued. That one sees to the next, so a run of
 * quick attempts shares a wake-up, and none waits behind a slow one.
 */
static void unlock_and_rouse(idem_workers *workers)
{
    const bool unattended = !TAILQ_EMPTY(&workers->attempts) && !workers->woken &&
                            workers->serving + workers->sleeping == workers->thread_count;
    const bool wakes = unattended && workers->sleeping > 0;
    workers->woken |= wakes;
    if (unattended && !wakes && !add_thread(workers) && workers->work.sheds)
        shed(workers);
    pthread_mutex_unlock(&workers->lock);
    if (wakes)
        pthread_cond_signal(&workers->changed);
}

/* 0 when it is time to stop. */
static size_t take(idem_workers *workers, struct idem_attempt **taken)
{
    size_t count = 0;
    pthread_mutex_lock(&workers->lock);
    while (TAILQ_EMPTY(&workers->attempts) && !workers->stopping) {
        workers->sleeping++;
        pthread_cond_wait(&workers->changed, &workers->lock);
        workers->sleeping--;
        workers->woken = false;
    }
    for (; count < workers->work.at_once && !TAILQ_EMPTY(&workers->attempts); count++) {
        taken[count] = TAILQ_FIRST(&workers->attempts);
        TAILQ_REMOVE(&workers->attempts, taken[count], mail_link);
    }
    workers->serving++;
    unlock_and_rouse(workers);
    return count;
}

static void serve(void *argument)
{
    idem_workers *const workers = argument;
    struct idem_attempt *taken[IDEM_WORK_AT_ONCE_MAX];
    for (size_t count; (count = take(workers, taken)) > 0;) {
        const bool done = workers->work.serve(taken, count);
        pthread_mutex_lock(&workers->lock);
        workers->unfinished -= count;
        workers->serving--;
        pthread_mutex_unlock(&workers->lock);
        if (done)
            idem_mailbox_send(workers->work.home, taken, count);
    }
}

static void *work(void *argument)
{
    pthread_setname_np(pthread_self(), "idem-worker");
    idem_guard(serve, idem_own_thread_unwound, argument);
    return NULL;
}

bool idem_workers_start(idem_workers *workers, const idem_work *given)
{
    *workers = (idem_workers){
        .work = *given,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .threads = calloc(given->thread_limit, sizeof(pthread_t)),
    };
    TAILQ_INIT(&workers->attempts);
    pthread_mutex_lock(&workers->lock);
    const bool started = workers->threads && (given->sheds || add_thread(workers));
    pthread_mutex_unlock(&workers->lock);
    return started;
}

size_t idem_workers_load(idem_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    const size_t load = workers->unfinished;
    pthread_mutex_unlock(&workers->lock);
    return load;
}

void idem_workers_give(idem_workers *workers, idem_attempt_queue *attempts)
{
    if (TAILQ_EMPTY(attempts))
        return;
    pthread_mutex_lock(&workers->lock);
    const struct idem_attempt *attempt;
    TAILQ_FOREACH (attempt, attempts, mail_link)
        workers->unfinished++;
    TAILQ_CONCAT(&workers->attempts, attempts, mail_link);
    unlock_and_rouse(workers);
}

void idem_workers_stop(idem_workers *workers)
{
    if (!workers->threads)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    free(workers->threads);
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
}
