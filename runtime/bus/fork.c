#include "bus/fork.h"

#include "bus/token.h"

static pthread_mutex_t engines_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, idem_engine) engines;
static pthread_once_t install_once = PTHREAD_ONCE_INIT;
static bool installed;

static void tell_stores(idem_fork_phase phase)
{
    idem_engine *engine;
    LIST_FOREACH (engine, &engines, link)
        if (engine->methods.forking)
            engine->methods.forking(engine->store, phase);
}

/* The lists that a child walks to free what it inherits must be whole. */
static void for_each_lock(int (*change)(pthread_mutex_t *))
{
    idem_engine *engine;
    LIST_FOREACH (engine, &engines, link) {
        change(&engine->census.lock);
        change(&engine->keeper.lock);
        change(&engine->keeper.renewals.lock);
        change(&engine->keeper.upkeep.lock);
        change(&engine->pool.lock);
        change(&engine->transactions.lock);
    }
}

static void before_fork(void)
{
    pthread_mutex_lock(&engines_lock);
    tell_stores(IDEM_FORK_BEFORE);
    for_each_lock(pthread_mutex_lock);
}

static void in_parent(void)
{
    for_each_lock(pthread_mutex_unlock);
    tell_stores(IDEM_FORK_PARENT);
    pthread_mutex_unlock(&engines_lock);
}

/* The parent's claims, waiters and unfinished endings remain the parent's. */
static void in_child(void)
{
    for_each_lock(pthread_mutex_unlock);
    tell_stores(IDEM_FORK_CHILD);
    idem_token_forked();
    idem_engine *engine;
    LIST_FOREACH (engine, &engines, link) {
        engine->forks++;
        idem_leases_init(&engine->leases);
        idem_waiters_init(&engine->waiters);
        idem_pool_forked(&engine->pool);
        idem_pool_forked(&engine->transactions);
        idem_keeper_forked(&engine->keeper);
        idem_census_forked(&engine->census);
        idem_wakeup_init(&engine->relays);
    }
    pthread_mutex_unlock(&engines_lock);
}

static void install(void)
{
    installed = pthread_atfork(before_fork, in_parent, in_child) == 0;
}

bool idem_fork_watch(idem_engine *engine)
{
    pthread_once(&install_once, install);
    pthread_mutex_lock(&engines_lock);
    LIST_INSERT_HEAD(&engines, engine, link);
    pthread_mutex_unlock(&engines_lock);
    return installed;
}

void idem_fork_unwatch(idem_engine *engine)
{
    pthread_mutex_lock(&engines_lock);
    LIST_REMOVE(engine, link);
    pthread_mutex_unlock(&engines_lock);
}
