#include "store/redis/lookup.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct redis_lookup {
    redis_address address;
    pthread_t thread;
    pid_t process;
    redis_lookup *next_stray;
    int descriptor;
    atomic_bool one_has_left; /* the thread or its owner; the second to leave frees the lookup */
    int status;
    struct addrinfo *found;
};

static int resolve(const redis_address *address, int flags, struct addrinfo **found)
{
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", (unsigned)address->port);
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
                                    .ai_flags = AI_NUMERICSERV | flags };
    const int status = getaddrinfo(address->host, port, &hints, found);
    if (status != 0)
        *found = NULL;
    return status;
}

struct addrinfo *idem_redis_lookup_numeric(const redis_address *address)
{
    struct addrinfo *found;
    resolve(address, AI_NUMERICHOST, &found);
    return found;
}

static void free_lookup(redis_lookup *lookup)
{
    if (lookup->found)
        freeaddrinfo(lookup->found);
    if (lookup->descriptor >= 0)
        close(lookup->descriptor);
    free(lookup);
}

static void *run(void *argument)
{
    redis_lookup *const lookup = argument;
    struct addrinfo *found;
    lookup->status = resolve(&lookup->address, 0, &found);
    lookup->found = found;
    if (atomic_exchange(&lookup->one_has_left, true))
        free_lookup(lookup);
    else
        eventfd_write(lookup->descriptor, 1);
    return NULL;
}

redis_lookup *idem_redis_lookup_start(const redis_address *address)
{
    redis_lookup *const lookup = calloc(1, sizeof *lookup);
    if (!lookup)
        return NULL;
    lookup->address = *address;
    lookup->process = getpid();
    lookup->descriptor = eventfd(0, EFD_CLOEXEC);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started =
        lookup->descriptor >= 0 && pthread_create(&lookup->thread, NULL, run, lookup) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        return lookup;
    free_lookup(lookup);
    return NULL;
}

int idem_redis_lookup_descriptor(const redis_lookup *lookup)
{
    return lookup->descriptor;
}

int idem_redis_lookup_finish(redis_lookup *lookup, struct addrinfo **found)
{
    pthread_join(lookup->thread, NULL);
    const int status = lookup->status;
    *found = lookup->found;
    lookup->found = NULL;
    free_lookup(lookup);
    return status;
}

void idem_redis_lookup_abandon(redis_lookup *lookup, redis_strays *strays)
{
    /* Those that have ended are freed on the way, so the list stays short. */
    lookup->next_stray = atomic_exchange(strays, NULL);
    for (redis_lookup *next; lookup; lookup = next) {
        next = lookup->next_stray;
        if (lookup->process != getpid() || pthread_tryjoin_np(lookup->thread, NULL) == 0) {
            free_lookup(lookup);
            continue;
        }
        lookup->next_stray = NULL;
        while (!atomic_compare_exchange_weak(strays, &lookup->next_stray, lookup))
            continue;
    }
}

static void wait_or_leave(redis_lookup *lookup, const struct timespec *deadline)
{
    const pthread_t thread = lookup->thread;
    if (lookup->process != getpid() || pthread_timedjoin_np(thread, NULL, deadline) == 0) {
        free_lookup(lookup);
        return;
    }
    if (atomic_exchange(&lookup->one_has_left, true)) {
        pthread_join(thread, NULL);
        free_lookup(lookup);
    } else {
        pthread_detach(thread);
    }
}

void idem_redis_strays_free(redis_strays *strays, int patience_s)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += patience_s;
    for (redis_lookup *lookup = atomic_exchange(strays, NULL), *next; lookup; lookup = next) {
        next = lookup->next_stray;
        wait_or_leave(lookup, &deadline);
    }
}
