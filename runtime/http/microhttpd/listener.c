#include "http/microhttpd/listener.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ACCEPTS_PER_RUN = 16, NO_DESCRIPTOR_PAUSE_MS = 1 };

/* A descriptor is the lowest free one. The last eighth is left to the store and the handlers. */
static bool has_room(const idem_microhttpd *server, int fd)
{
    size_t connections = 0;
    for (size_t i = 0; i < server->options.threads; i++)
        connections += server->workers[i].connections;
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return connections < server->max_connections && (rlim_t)fd < descriptors.rlim_cur / 8 * 7;
}

void idem_microhttpd_accept(idem_microhttpd_worker *worker)
{
    const int listener = worker->server->listener;
    for (int i = 0; i < ACCEPTS_PER_RUN; i++) {
        struct sockaddr_storage client;
        socklen_t size = sizeof client;
        int fd = accept4(listener, (struct sockaddr *)&client, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && errno != EMFILE && errno != ENFILE)
            return;
        if (fd < 0) {
            close(worker->spare_fd);
            close(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
            if ((worker->spare_fd = eventfd(0, EFD_CLOEXEC)) < 0)
                poll(NULL, 0, NO_DESCRIPTOR_PAUSE_MS);
        } else if (has_room(worker->server, fd)) {
            worker->connections++;
            MHD_add_connection(worker->daemon, fd, (struct sockaddr *)&client, size);
        } else {
            close(fd);
        }
    }
}
