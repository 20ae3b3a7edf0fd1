#include "bus/fork.h"

#include "bus/bus.h"
#include "bus/token.h"

static pthread_mutex_t buses_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, idem_bus) buses;
static pthread_once_t install_once = PTHREAD_ONCE_INIT;
static bool installed;

static void tell_stores(idem_fork_phase phase)
{
    idem_bus *bus;
    LIST_FOREACH (bus, &buses, link)
        if (bus->methods.forking)
            bus->methods.forking(bus->store, phase);
}

/* The lists that a child walks to free what it inherits must be whole. */
static void for_each_lock(int (*change)(pthread_mutex_t *))
{
    idem_bus *bus;
    LIST_FOREACH (bus, &buses, link) {
        change(&bus->keeper.lock);
        change(&bus->keeper.pool.lock);
        change(&bus->pool.lock);
        change(&bus->transactions.lock);
    }
}

static void before_fork(void)
{
    pthread_mutex_lock(&buses_lock);
    tell_stores(IDEM_FORK_BEFORE);
    for_each_lock(pthread_mutex_lock);
}

static void in_parent(void)
{
    for_each_lock(pthread_mutex_unlock);
    tell_stores(IDEM_FORK_PARENT);
    pthread_mutex_unlock(&buses_lock);
}

/* The parent's claims, waiters and unfinished endings remain the parent's. */
static void in_child(void)
{
    for_each_lock(pthread_mutex_unlock);
    tell_stores(IDEM_FORK_CHILD);
    idem_token_forked();
    idem_bus *bus;
    LIST_FOREACH (bus, &buses, link) {
        bus->forks++;
        idem_leases_init(&bus->leases);
        idem_waiters_init(&bus->waiters);
        idem_pool_forked(&bus->pool);
        idem_pool_forked(&bus->transactions);
        idem_pool_forked(&bus->keeper.pool);
        idem_backlog_clear(&bus->keeper.backlog);
        idem_keeper_init(&bus->keeper);
    }
    pthread_mutex_unlock(&buses_lock);
}

static void install(void)
{
    installed = pthread_atfork(before_fork, in_parent, in_child) == 0;
}

bool idem_fork_watch(idem_bus *bus)
{
    pthread_once(&install_once, install);
    pthread_mutex_lock(&buses_lock);
    LIST_INSERT_HEAD(&buses, bus, link);
    pthread_mutex_unlock(&buses_lock);
    return installed;
}

void idem_fork_unwatch(idem_bus *bus)
{
    pthread_mutex_lock(&buses_lock);
    LIST_REMOVE(bus, link);
    pthread_mutex_unlock(&buses_lock);
}
