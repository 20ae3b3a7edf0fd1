#include "bus/workers.h"

#include "base/thread.h"
#include "bus/frame.h"

#include <stdlib.h>

/* 0 when it is time to stop. */
static size_t take(idem_workers *workers, struct idem_attempt **taken)
{
    size_t count = 0;
    pthread_mutex_lock(&workers->lock);
    while (TAILQ_EMPTY(&workers->attempts) && !workers->stopping)
        pthread_cond_wait(&workers->changed, &workers->lock);
    for (; count < workers->work.at_once && !TAILQ_EMPTY(&workers->attempts); count++) {
        taken[count] = TAILQ_FIRST(&workers->attempts);
        TAILQ_REMOVE(&workers->attempts, taken[count], mail_link);
    }
    pthread_mutex_unlock(&workers->lock);
    return count;
}

static void serve(void *argument)
{
    idem_workers *const workers = argument;
    struct idem_attempt *taken[IDEM_WORK_AT_ONCE_MAX];
    for (size_t count; (count = take(workers, taken)) > 0;) {
        workers->work.serve(taken, count);
        pthread_mutex_lock(&workers->lock);
        workers->unfinished -= count;
        pthread_mutex_unlock(&workers->lock);
        idem_mailbox_send(workers->work.home, taken, count);
    }
}

static void *work(void *argument)
{
    pthread_setname_np(pthread_self(), "idem-worker");
    idem_guard(serve, idem_own_thread_unwound, argument);
    return NULL;
}

static void add_thread(idem_workers *workers)
{
    workers->thread_count +=
        idem_thread_start(&workers->threads[workers->thread_count], work, workers);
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
    if (workers->threads)
        add_thread(workers);
    return workers->thread_count > 0;
}

bool idem_workers_are_busy(idem_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    const bool busy = workers->unfinished >= workers->work.thread_limit;
    pthread_mutex_unlock(&workers->lock);
    return busy;
}

void idem_workers_give(idem_workers *workers, struct idem_attempt *const *attempts, size_t count)
{
    pthread_mutex_lock(&workers->lock);
    for (size_t i = 0; i < count; i++)
        TAILQ_INSERT_TAIL(&workers->attempts, attempts[i], mail_link);
    const size_t unfinished = workers->unfinished += count;
    pthread_cond_signal(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    if (workers->thread_count < unfinished && workers->thread_count < workers->work.thread_limit)
        add_thread(workers);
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
