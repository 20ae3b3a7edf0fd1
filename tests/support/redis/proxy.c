#include "support/redis/proxy.h"

#include "base/clock.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LINKS_MAX = 256, PIECE_MAX = 65536, CLIENT = 0, SERVER = 1 };

/* What one read gave, on its way to the other end. An empty one closes the link. */
typedef struct piece {
    STAILQ_ENTRY(piece) next;
    size_t size, sent;
    int64_t due_ms;
    char bytes[];
} piece;

typedef struct link_end {
    int fd;
    bool ended;
    STAILQ_HEAD(, piece) pieces;
} link_end;

typedef struct proxy_link {
    bool open, muted, asked;
    link_end ends[2];
} proxy_link;

static proxy_link links[LINKS_MAX];

static void drop_piece(link_end *end)
{
    piece *const first = STAILQ_FIRST(&end->pieces);
    STAILQ_REMOVE_HEAD(&end->pieces, next);
    free(first);
}

static void close_link(proxy_link *link)
{
    for (link_end *end = link->ends; link->open && end <= &link->ends[SERVER]; end++) {
        close(end->fd);
        while (!STAILQ_EMPTY(&end->pieces))
            drop_piece(end);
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
        end->ended = false;
        STAILQ_INIT(&end->pieces);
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

static void read_piece(test_proxy *proxy, proxy_link *link, int side)
{
    static char bytes[PIECE_MAX];
    link_end *const end = &link->ends[side];
    const ssize_t got = recv(end->fd, bytes, PIECE_MAX, MSG_DONTWAIT);
    end->ended = got <= 0 || take_one(side == CLIENT ? &proxy->cut_requests : &proxy->cut_answers);
    if (side == SERVER && !end->ended) {
        proxy->round_trips += link->asked;
        link->muted = link->muted || take_one(&proxy->mute_answers);
    }
    link->asked = side == CLIENT;
    if (side == SERVER && link->muted && !end->ended)
        return;
    const size_t size = end->ended ? 0 : (size_t)got;
    piece *const read = malloc(sizeof *read + size);
    REQUIRE(read);
    *read = (piece){ .size = size, .due_ms = end->ended ? 0 : idem_now_ms() + proxy->delay_ms };
    memcpy(read->bytes, bytes, size);
    STAILQ_INSERT_TAIL(&end->pieces, read, next);
}

static piece *due_piece(const link_end *end)
{
    piece *const first = STAILQ_FIRST(&end->pieces);
    return first && first->due_ms <= idem_now_ms() ? first : NULL;
}

/* Returns false if the link is to be closed. */
static bool pass_pieces(proxy_link *link, int side)
{
    link_end *const end = &link->ends[side];
    for (piece *first; (first = due_piece(end)); drop_piece(end)) {
        if (first->size == 0)
            return false;
        const ssize_t sent = send(link->ends[!side].fd, first->bytes + first->sent,
                                  first->size - first->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EAGAIN;
        first->sent += (size_t)sent;
        if (first->sent < first->size)
            break;
    }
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
            watched[1 + 2 * count + side] = (struct pollfd){
                .fd = end->ended || due_piece(end) ? -1 : end->fd,
                .events = POLLIN,
            };
            patience_ms = STAILQ_EMPTY(&end->pieces) ? patience_ms : 1;
        }
        polled[count++] = link;
    }
    poll(watched, 1 + 2 * count, patience_ms);

    const int cuts_asked = proxy->cuts_asked;
    for (size_t i = 0; i < count; i++) {
        bool keep = cuts_asked == proxy->cuts_made;
        for (int side = CLIENT; keep && side <= SERVER; side++) {
            if (watched[1 + 2 * i + side].revents)
                read_piece(proxy, polled[i], side);
            keep = pass_pieces(polled[i], side);
        }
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
