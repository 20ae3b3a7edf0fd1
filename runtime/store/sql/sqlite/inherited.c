/*
 * SQLite counts a process's locks on a file once for all its connections. A child inherits the
 * count but not the locks, so even a new connection there would go unprotected.
 */
#include "store/sql/sqlite/inherited.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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
    /* A database that another thread is opening or closing also lacks its locks, for a moment. */
    for (int tries = 0; tries < 50; tries++, usleep(10000))
        if (!realpath(path, database) || !has_unlocked_index(database) || !locks_show())
            return false;
    return true;
}
