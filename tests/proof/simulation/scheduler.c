#include "scheduler.h"

#include "base/common.h"
#include "bus/stripe.h"
#include "support/process.h"
#include "world.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>

enum {
    THREADS_MAX = 256,
    STACK_BYTES = 1 << 20,
    SWITCHES_MAX = 2000000,
    SCHEDULE_MS_MAX = 3600 * 1000,
};

typedef struct thread {
    pthread_t handle;
    sem_t turn;
    void *(*run)(void *);
    void *argument;
    process *home;
    const void *awaited;
    int64_t due_ms; /* when it goes on, unless it is woken earlier */
    bool finished;
    bool joined;
} thread;

static thread threads[THREADS_MAX];
static size_t thread_count;
static thread *self; /* the one whose turn it is */
static uint32_t preemptions;
static unsigned switches;
static int64_t limit_ms;
static const char descriptors; /* what poll() waits on */

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(clock_gettime);
WRAP(eventfd_write);
WRAP(idem_stripe);
WRAP(nanosleep);
WRAP(poll);
WRAP(pthread_cond_broadcast);
WRAP(pthread_cond_signal);
WRAP(pthread_cond_timedwait);
WRAP(pthread_cond_wait);
WRAP(pthread_create);
WRAP(pthread_join);
WRAP(pthread_mutex_lock);
WRAP(pthread_mutex_unlock);
WRAP(sem_clockwait);
WRAP(sem_post);
WRAP(sem_wait);
int __wrap_getentropy(void *bytes, size_t size);

static int64_t runs_at_ms(const thread *each)
{
    return idem_max(each->due_ms, each->home ? each->home->paused_until_ms : 0);
}

static thread *pick_next(void)
{
    /* Code takes time too, or a thread that spins until a deadline would never get there. */
    int64_t next_ms = INT64_MAX;
    for (const thread *each = threads; each < threads + thread_count; each++)
        next_ms = idem_min(next_ms, runs_at_ms(each));
    const bool deadlocked = next_ms > limit_ms;
    const bool livelocked = ++switches > SWITCHES_MAX;
    REQUIRE(!deadlocked && !livelocked);
    world_advance(idem_max(next_ms, world.now_ms + dice_chance(&world.dice, 20)));

    thread *ready[THREADS_MAX];
    uint32_t count = 0;
    for (thread *each = threads; each < threads + thread_count; each++)
        if (runs_at_ms(each) <= world.now_ms)
            ready[count++] = each;
    return ready[dice_below(&world.dice, count)];
}

static void await_turn(thread *waiting)
{
    while (__real_sem_wait(&waiting->turn) != 0)
        continue;
}

/* Let others run until `awaited` is woken, which returns true, or until `due_ms`. */
static bool block(const void *awaited, int64_t due_ms)
{
    thread *const blocked = self;
    blocked->awaited = awaited;
    blocked->due_ms = due_ms;
    self = pick_next();
    if (self != blocked) {
        __real_sem_post(&self->turn);
        await_turn(blocked);
    }
    const bool woken = !blocked->awaited;
    blocked->awaited = NULL;
    return woken;
}

static void wake(const void *awaited)
{
    for (thread *each = threads; each < threads + thread_count; each++) {
        if (each->awaited == awaited) {
            each->awaited = NULL;
            each->due_ms = 0;
        }
    }
}

static void perhaps_yield(void)
{
    if (dice_chance(&world.dice, preemptions))
        block(NULL, world.now_ms + dice_chance(&world.dice, 200));
}

static int64_t ms_of(const struct timespec *time)
{
    return time->tv_sec * 1000 + (time->tv_nsec + 999999) / 1000000;
}

static void *run_thread(void *argument)
{
    await_turn(argument);
    self->run(self->argument);
    self->finished = true;
    self->due_ms = INT64_MAX;
    wake(self);
    if (self != threads) {
        self = pick_next();
        __real_sem_post(&self->turn);
    }
    return NULL;
}

static thread *start_thread(void *(*run)(void *), void *argument)
{
    thread *started = threads;
    while (started < threads + thread_count && !started->joined)
        started++;
    thread_count += started == threads + thread_count;
    REQUIRE(thread_count <= THREADS_MAX);
    *started = (thread){ .run = run, .argument = argument, .home = self ? self->home : NULL };
    sem_init(&started->turn, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    REQUIRE(__real_pthread_create(&started->handle, &attributes, run_thread, started) == 0);
    pthread_attr_destroy(&attributes);
    return started;
}

static void *run_first(void *first)
{
    (*(void (**)(void))first)();
    return NULL;
}

/* Every thread is new, so that no thread-local state passes from one schedule to the next. */
void scheduler_run(void (*first)(void))
{
    thread_count = switches = 0;
    limit_ms = world.now_ms + SCHEDULE_MS_MAX;
    preemptions = 400U >> dice_below(&world.dice, 6);
    self = start_thread(run_first, (void *)&first);
    __real_sem_post(&self->turn);
    __real_pthread_join(threads->handle, NULL);
    for (const thread *each = threads; each < threads + thread_count; each++)
        REQUIRE(each->finished);
    self = NULL;
}

void scheduler_enter(process *joined)
{
    self->home = joined;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = (struct timespec){ world.now_ms / 1000, world.now_ms % 1000 * 1000000 };
    return 0;
}

int __wrap_getentropy(void *bytes, size_t size)
{
    dice source = { dice_next(&world.dice) };
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)dice_next(&source);
    return 0;
}

size_t __wrap_idem_stripe(void)
{
    return (size_t)(self - threads) % IDEM_STRIPE_COUNT;
}

int __wrap_pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    (void)attributes;
    *handle = start_thread(run, argument)->handle;
    return 0;
}

int __wrap_pthread_join(pthread_t handle, void **result)
{
    thread *awaited = threads;
    while (awaited->joined || !pthread_equal(awaited->handle, handle))
        awaited++;
    while (!awaited->finished)
        block(awaited, INT64_MAX);
    awaited->joined = true;
    return __real_pthread_join(handle, result);
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *lock)
{
    perhaps_yield();
    while (pthread_mutex_trylock(lock) != 0)
        block(lock, INT64_MAX);
    return 0;
}

static void unlock(pthread_mutex_t *lock)
{
    __real_pthread_mutex_unlock(lock);
    wake(lock);
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *lock)
{
    unlock(lock);
    perhaps_yield();
    return 0;
}

static int wait_for_signal(const pthread_cond_t *cond, pthread_mutex_t *lock, int64_t due_ms)
{
    unlock(lock);
    const bool woken = block(cond, due_ms);
    __wrap_pthread_mutex_lock(lock);
    return woken ? 0 : ETIMEDOUT;
}

int __wrap_pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock)
{
    return wait_for_signal(cond, lock, INT64_MAX);
}

int __wrap_pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *lock,
                                  const struct timespec *deadline)
{
    return wait_for_signal(cond, lock, ms_of(deadline));
}

int __wrap_pthread_cond_broadcast(pthread_cond_t *cond)
{
    wake(cond);
    return 0;
}

int __wrap_pthread_cond_signal(pthread_cond_t *cond)
{
    return __wrap_pthread_cond_broadcast(cond);
}

static int wait_for_post(sem_t *semaphore, int64_t due_ms)
{
    while (sem_trywait(semaphore) != 0) {
        if (!block(semaphore, due_ms)) {
            errno = ETIMEDOUT;
            return -1;
        }
    }
    return 0;
}

int __wrap_sem_wait(sem_t *semaphore)
{
    return wait_for_post(semaphore, INT64_MAX);
}

int __wrap_sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    (void)clock;
    return wait_for_post(semaphore, ms_of(deadline));
}

int __wrap_sem_post(sem_t *semaphore)
{
    __real_sem_post(semaphore);
    wake(semaphore);
    perhaps_yield();
    return 0;
}

int __wrap_nanosleep(const struct timespec *length, struct timespec *left)
{
    (void)left;
    block(NULL, world.now_ms + ms_of(length));
    return 0;
}

int __wrap_eventfd_write(int fd, eventfd_t value)
{
    wake(&descriptors);
    return __real_eventfd_write(fd, value);
}

int __wrap_poll(struct pollfd *watched, nfds_t count, int timeout_ms)
{
    const int64_t due_ms = timeout_ms < 0 ? INT64_MAX : world.now_ms + timeout_ms;
    block(NULL, world.now_ms);
    int ready;
    while ((ready = __real_poll(watched, count, 0)) == 0 && world.now_ms < due_ms)
        block(&descriptors, due_ms);
    return ready;
}
