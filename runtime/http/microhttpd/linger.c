#include "http/microhttpd/linger.h"

#include "base/clock.h"
#include "base/common.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LINGER_MS = 5000 };

void idem_lingerers_add(idem_lingerers *lingerers, int fd)
{
    const int copy = lingerers->count < IDEM_LINGERERS_MAX ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;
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

void idem_lingerers_drain(idem_lingerers *lingerers)
{
    size_t left = 0;
    for (size_t i = 0; i < lingerers->count; i++) {
        char discarded[1 << 16];
        const ssize_t size =
            recv(lingerers->sockets[i].fd, discarded, sizeof discarded, MSG_DONTWAIT);
        const bool open = size > 0 || (size < 0 && errno == EAGAIN);
        if (open && idem_now_ms() < lingerers->sockets[i].until_ms)
            lingerers->sockets[left++] = lingerers->sockets[i];
        else
            close(lingerers->sockets[i].fd);
    }
    lingerers->count = left;
}

void idem_lingerers_close(idem_lingerers *lingerers)
{
    while (lingerers->count > 0)
        close(lingerers->sockets[--lingerers->count].fd);
}
