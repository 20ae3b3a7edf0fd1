#include "relay.h"

#include "support/process.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CHUNK_BYTES = 65536 };

typedef struct circuit {
    relay *relay;
    int client;
    int server;
    int crashes;                      /* the relay's, when it was made */
    const atomic_int *_Atomic lag_ms; /* NULL unless the client is a replica */
} circuit;

static bool starts_replication(const char *chunk, size_t size)
{
    static const char redis[] = "\r\nPSYNC\r\n", postgresql[] = "START_REPLICATION";
    return memmem(chunk, size, redis, sizeof redis - 1) ||
           memmem(chunk, size, postgresql, sizeof postgresql - 1);
}

static void copy(circuit *self, int from, int to)
{
    char chunk[CHUNK_BYTES];
    for (ssize_t size; (size = read(from, chunk, sizeof chunk)) > 0;) {
        if (from == self->client && starts_replication(chunk, (size_t)size))
            self->lag_ms = &self->relay->lags_ms[self->relay->replicas++ % RELAY_LAGS];
        const int64_t read_ms = test_now_ms();
        while (from == self->server && self->lag_ms && test_now_ms() < read_ms + *self->lag_ms)
            test_sleep_ms(2);
        if (self->crashes != self->relay->crashes ||
            send(to, chunk, (size_t)size, MSG_NOSIGNAL) != size)
            break;
    }
    shutdown(from, SHUT_RDWR);
    shutdown(to, SHUT_RDWR);
}

static void *copy_answers(void *argument)
{
    circuit *const self = argument;
    copy(self, self->server, self->client);
    return NULL;
}

static void *serve(void *argument)
{
    circuit *const self = argument;
    self->server = test_connect(self->relay->target_port);
    if (self->server >= 0) {
        setsockopt(self->client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        setsockopt(self->server, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        pthread_t answers;
        REQUIRE(pthread_create(&answers, NULL, copy_answers, self) == 0);
        copy(self, self->client, self->server);
        pthread_join(answers, NULL);
        close(self->server);
    }
    close(self->client);
    free(self);
    return NULL;
}

static _Noreturn void accept_for_ever(relay *self, int listener)
{
    for (;;) {
        circuit *const accepted = malloc(sizeof *accepted);
        REQUIRE(accepted);
        *accepted = (circuit){ .relay = self, .client = accept(listener, NULL, NULL) };
        accepted->crashes = self->crashes;
        pthread_t thread;
        REQUIRE(accepted->client >= 0 && pthread_create(&thread, NULL, serve, accepted) == 0);
        pthread_detach(thread);
    }
}

relay *relay_start(int target_port)
{
    relay *const self = test_shared_memory(sizeof *self);
    self->target_port = target_port;
    const int listener = test_listen(&self->port);
    const pid_t child = test_fork();
    if (child == 0)
        accept_for_ever(self, listener);
    self->pid = child;
    close(listener);
    return self;
}

void relay_stop(relay *self)
{
    test_kill(self->pid);
    munmap(self, sizeof *self);
}
