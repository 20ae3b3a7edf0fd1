#include "support/redis/proxy.h"

#include "base/clock.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LINKS_MAX = 256, PIECE_MAX = 65536, CLIENT = 0, SERVER = 1 };

/* One end of a link, and the piece that was read from it and has yet to be passed on. */
typedef struct link_end {
    int fd;
    size_t size, sent;
    int64_t due_ms;
    char piece[PIECE_MAX];
} link_end;

typedef struct proxy_link {
    bool open, muted, asked;
    link_end ends[2];
} proxy_link;

static proxy_link links[LINKS_MAX];

static void close_link(proxy_link *link)
{
    if (link->open) {
        close(link->ends[CLIENT].fd);
        close(link->ends[SERVER].fd);
    }
    link->open = link->muted = link->asked = false;
}

static void accept_link(test_proxy *proxy, int listener)
{
    const int client = accept(listener, NULL, NULL);
    if (client < 0)
        return;
    proxy->connections++;
    const int server = proxy->refuse ? -1 : test_connect(proxy->target_port);
    if (server < 0) {
        close(client);
        return;
    }
    proxy_link *link = links;
    while (link->open)
        REQUIRE(++link < links + LINKS_MAX);
    link->open = true;
    for (int side = CLIENT; side <= SERVER; side++) {
        link_end *const end = &link->ends[side];
        end->fd = side == CLIENT ? client : server;
        end->size = 0;
        setsockopt(end->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    }
}

static bool take_one(atomic_int *count)
{
    int seen = *count;
    while (seen > 0 && !atomic_compare_exchange_weak(count, &seen, seen - 1))
        continue;
    return seen > 0;
}

/* Returns false if the link is to be closed. */
static bool read_piece(test_proxy *proxy, proxy_link *link, int side)
{
    link_end *const end = &link->ends[side];
    const ssize_t size = recv(end->fd, end->piece, PIECE_MAX, MSG_DONTWAIT);
    if (size <= 0 || take_one(side == CLIENT ? &proxy->cut_requests : &proxy->cut_answers))
        return false;
    if (side == SERVER) {
        proxy->round_trips += link->asked;
        link->muted = link->muted || take_one(&proxy->mute_answers);
    }
    link->asked = side == CLIENT;
    end->size = side == SERVER && link->muted ? 0 : (size_t)size;
    end->sent = 0;
    end->due_ms = idem_now_ms() + proxy->delay_ms;
    return true;
}

static bool pass_piece(proxy_link *link, int side)
{
    link_end *const end = &link->ends[side];
    struct pollfd other = { .fd = link->ends[!side].fd, .events = POLLOUT };
    if (end->size == 0 || idem_now_ms() < end->due_ms || poll(&other, 1, 0) <= 0)
        return true;
    const ssize_t sent =
        send(other.fd, end->piece + end->sent, end->size - end->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return false;
    end->sent += (size_t)sent;
    if (end->sent == end->size)
        end->size = 0;
    return true;
}

static void serve_once(test_proxy *proxy, int listener)
{
    struct pollfd watched[2 * LINKS_MAX + 1] = { { .fd = listener, .events = POLLIN } };
    proxy_link *polled[LINKS_MAX];
    size_t count = 0;
    int patience_ms = 10;
    for (proxy_link *link = links; link < links + LINKS_MAX; link++) {
        if (!link->open)
            continue;
        for (int side = CLIENT; side <= SERVER; side++) {
            const link_end *const end = &link->ends[side];
            watched[1 + 2 * count + side] =
                (struct pollfd){ .fd = end->size > 0 ? -1 : end->fd, .events = POLLIN };
            patience_ms = end->size > 0 ? 1 : patience_ms;
        }
        polled[count++] = link;
    }
    poll(watched, 1 + 2 * count, patience_ms);

    const int cuts_asked = proxy->cuts_asked;
    for (size_t i = 0; i < count; i++) {
        bool keep = cuts_asked == proxy->cuts_made;
        for (int side = CLIENT; keep && side <= SERVER; side++)
            keep = (!watched[1 + 2 * i + side].revents || read_piece(proxy, polled[i], side)) &&
                   pass_piece(polled[i], side);
        if (!keep)
            close_link(polled[i]);
    }
    proxy->cuts_made = cuts_asked;
    if (watched[0].revents)
        accept_link(proxy, listener);
}

test_proxy *test_proxy_start(int target_port)
{
    test_proxy *const proxy = test_shared_memory(sizeof *proxy);
    proxy->target_port = target_port;
    const int listener = test_listen(&proxy->port);
    const pid_t child = test_fork();
    if (child == 0) {
        /* The test's own sockets must close when the test closes them. */
        const int kept = STDERR_FILENO + 1;
        REQUIRE(dup2(listener, kept) == kept);
        closefrom(kept + 1);
        for (;;)
            serve_once(proxy, kept);
    }
    close(listener);
    proxy->pid = child;
    return proxy;
}

void test_proxy_stop(test_proxy *proxy)
{
    test_kill(proxy->pid);
    munmap(proxy, sizeof *proxy);
}

void test_proxy_cut(test_proxy *proxy)
{
    const int asked = ++proxy->cuts_asked;
    while (proxy->cuts_made < asked)
        test_sleep_ms(1);
}
