#include "http/microhttpd/linger.h"

#include "base/clock.h"
#include "base/common.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LINGER_MS = 5000 };

void idem_lingerers_add(idem_lingerers *lingerers, int fd)
{
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return;
    if (lingerers->count == IDEM_LINGERERS_MAX) {
        close(lingerers->sockets[0].fd);
        memmove(lingerers->sockets, lingerers->sockets + 1,
                --lingerers->count * sizeof *lingerers->sockets);
    }
    lingerers->sockets[lingerers->count].fd = copy;
    lingerers->sockets[lingerers->count++].until_ms = idem_now_ms() + LINGER_MS;
}

int idem_lingerers_watch(const idem_lingerers *lingerers, struct pollfd *watched)
{
    for (size_t i = 0; i < lingerers->count; i++)
        watched[i] = (struct pollfd){ .fd = lingerers->sockets[i].fd, .events = POLLIN };
    return lingerers->count == 0 ? -1
                                 : (int)idem_max(0, lingerers->sockets[0].until_ms - idem_now_ms());
}

void idem_lingerers_drain(idem_lingerers *lingerers, const struct pollfd *watched)
{
    size_t left = 0;
    for (size_t i = 0; i < lingerers->count; i++) {
        char discarded[1 << 16];
        const int fd = lingerers->sockets[i].fd;
        const bool open =
            !watched[i].revents || recv(fd, discarded, sizeof discarded, MSG_DONTWAIT) > 0;
        if (open && idem_now_ms() < lingerers->sockets[i].until_ms)
            lingerers->sockets[left++] = lingerers->sockets[i];
        else
            close(fd);
    }
    lingerers->count = left;
}

void idem_lingerers_close(idem_lingerers *lingerers)
{
    while (lingerers->count > 0)
        close(lingerers->sockets[--lingerers->count].fd);
}
