#include "bus/worker.h"

#include "base/thread.h"

/* False when it is time to stop. */
static bool take_jobs(idem_worker *worker, idem_job_queue *jobs)
{
    pthread_mutex_lock(&worker->lock);
    while (TAILQ_EMPTY(jobs) && TAILQ_EMPTY(&worker->jobs) && !worker->stopping)
        pthread_cond_wait(&worker->changed, &worker->lock);
    TAILQ_CONCAT(jobs, &worker->jobs, link);
    pthread_mutex_unlock(&worker->lock);
    return !TAILQ_EMPTY(jobs);
}

static void *work(void *argument)
{
    idem_worker *const worker = argument;
    pthread_setname_np(pthread_self(), "idem-worker");
    idem_job_queue jobs = TAILQ_HEAD_INITIALIZER(jobs);
    while (take_jobs(worker, &jobs)) {
        idem_job_queue done = TAILQ_HEAD_INITIALIZER(done);
        worker->serve(&jobs, &done);
        idem_mailbox_send(worker->home, &done);
    }
    return NULL;
}

bool idem_worker_start(idem_worker *worker, idem_worker_service *serve, idem_mailbox *home)
{
    *worker = (idem_worker){
        .serve = serve,
        .home = home,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    TAILQ_INIT(&worker->jobs);
    worker->started = idem_thread_start(&worker->thread, work, worker);
    return worker->started;
}

void idem_worker_give(idem_worker *worker, idem_job_queue *jobs)
{
    pthread_mutex_lock(&worker->lock);
    TAILQ_CONCAT(&worker->jobs, jobs, link);
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

void idem_worker_stop(idem_worker *worker)
{
    if (!worker->started)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
}
