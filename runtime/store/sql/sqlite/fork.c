/*
 * Keeping open databases out of forked children.
 *
 * SQLite counts a process's locks on a file once for all its connections. A child inherits the
 * count but not the locks, so even a new connection there would go unprotected.
 */
#include "store/sql/sqlite/store.h"

#include "base/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A handler may be waiting for the forking thread, so the wait for it must end. */
enum { HANDLER_PATIENCE_MS = 1000 };

void idem_sqlite_set_use(idem_sqlite_connection *connection, idem_sqlite_use use)
{
    idem_sqlite_store *const store = connection->store;
    pthread_mutex_lock(&store->lock);
    while (connection->use == IDEM_SQLITE_IDLE && store->forks_waiting > 0)
        pthread_cond_wait(&store->changed, &store->lock);
    connection->use = use;
    connection->thread = pthread_self();
    if (store->forks_waiting > 0)
        pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
}

static bool others_are(const idem_sqlite_store *store, idem_sqlite_use use)
{
    const idem_sqlite_connection *connection;
    LIST_FOREACH (connection, &store->connections, link)
        if (connection->use == use && !pthread_equal(connection->thread, pthread_self()))
            return true;
    return false;
}

/* Returns with the store locked, so that nothing opens until the fork is over. */
static void close_before_fork(idem_sqlite_store *store)
{
    const int64_t deadline_ms = idem_now_ms() + HANDLER_PATIENCE_MS;
    const struct timespec deadline = idem_timespec(deadline_ms);
    pthread_mutex_lock(&store->lock);
    store->forks_waiting++;
    for (;;) {
        if (others_are(store, IDEM_SQLITE_WORKING))
            pthread_cond_wait(&store->changed, &store->lock);
        else if (others_are(store, IDEM_SQLITE_IN_HANDLER) && idem_now_ms() < deadline_ms)
            pthread_cond_clockwait(&store->changed, &store->lock, CLOCK_MONOTONIC, &deadline);
        else
            break;
    }
    idem_sqlite_connection *connection;
    LIST_FOREACH (connection, &store->connections, link)
        if (connection->use == IDEM_SQLITE_IDLE)
            idem_sqlite_hang_up(connection);
}

static void start_child(idem_sqlite_store *store)
{
    idem_sqlite_connection *connection;
    LIST_FOREACH (connection, &store->connections, link) {
        /* A copy of this descriptor would keep a dead parent's keys locked. */
        if (connection->lock_file >= 0)
            close(connection->lock_file);
        connection->lock_file = -1;
        if (connection->use != IDEM_SQLITE_IDLE)
            connection->use = IDEM_SQLITE_INHERITED;
    }
    store->forks_waiting = 0;
    pthread_cond_init(&store->changed, NULL); /* its waiters stayed in the parent */
}

void idem_sqlite_forking(idem_store *base, idem_fork_phase phase)
{
    idem_sqlite_store *const store = (idem_sqlite_store *)base;
    if (phase == IDEM_FORK_BEFORE) {
        close_before_fork(store);
        return;
    }
    if (phase == IDEM_FORK_CHILD) {
        start_child(store);
    } else {
        store->forks_waiting--;
        pthread_cond_broadcast(&store->changed);
    }
    pthread_mutex_unlock(&store->lock);
}

static bool holds_lock(int descriptor)
{
    char path[64], text[1024];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", descriptor);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return true; /* it has just been closed */
    const ssize_t size = read(file, text, sizeof text);
    close(file);
    return size <= 0 || memmem(text, (size_t)size, "lock:", strlen("lock:"));
}

/* SQLite holds a lock on the log's index for as long as it has that file open. */
static bool has_unlocked_index(const char *database)
{
    DIR *const descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return false;
    const size_t length = strlen(database);
    bool is_open = false, is_locked = false;
    for (const struct dirent *entry; !is_locked && (entry = readdir(descriptors));) {
        char target[PATH_MAX + 16];
        const ssize_t size =
            readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1);
        target[size < 0 ? 0 : size] = '\0';
        if (strncmp(target, database, length) == 0 &&
            (strcmp(target + length, "-shm") == 0 ||
             strcmp(target + length, "-shm (deleted)") == 0)) {
            is_open = true;
            is_locked = holds_lock((int)strtol(entry->d_name, NULL, 10));
        }
    }
    closedir(descriptors);
    return is_open && !is_locked;
}

/* A sandbox's /proc may show no locks at all, and then their absence says nothing. */
static bool locks_show(void)
{
    const int file = memfd_create("idem", MFD_CLOEXEC);
    if (file < 0)
        return true;
    const bool shown = lockf(file, F_TLOCK, 1) == 0 && holds_lock(file);
    close(file);
    return shown;
}

bool idem_sqlite_is_inherited(const char *path)
{
    char database[PATH_MAX];
    return realpath(path, database) && has_unlocked_index(database) && locks_show();
}
