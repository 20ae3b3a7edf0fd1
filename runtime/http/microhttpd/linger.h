/*
 * Closing a socket with unread input resets it, and a client that is still uploading then never
 * sees why it was refused. Such a socket is kept open for a moment, and its input thrown away.
 */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

enum { IDEM_LINGERERS_MAX = 64 };

typedef struct idem_lingerers {
    size_t count;
    struct {
        int fd;
        int64_t until_ms;
    } sockets[IDEM_LINGERERS_MAX]; /* the oldest first */
} idem_lingerers;

/* Keep a copy of `fd`, in place of the oldest if there is no room. */
void idem_lingerers_add(idem_lingerers *lingerers, int fd);

/* Fill `count` entries of `watched`. Returns how long poll() may wait, or -1. */
int idem_lingerers_watch(const idem_lingerers *lingerers, struct pollfd *watched);

/* After poll(): discard what has arrived, and close those that have ended or whose time is up. */
void idem_lingerers_drain(idem_lingerers *lingerers, const struct pollfd *watched);

void idem_lingerers_close(idem_lingerers *lingerers);
