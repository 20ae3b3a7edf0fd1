#include "resolver.h"

#include "support/process.h"

#include <ares.h>
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

fake_resolver resolver;

static int listener;
static char listener_name[32];

static size_t add_answer(unsigned char *message, size_t size, unsigned char last_byte)
{
    const unsigned char record[] = { 0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, last_byte };
    memcpy(message + size, record, sizeof record);
    message[7]++;
    return size + sizeof record;
}

/* A reply is the query's header and question, and then the answers. */
static void *serve(void *unused)
{
    for (;;) {
        unsigned char message[512] = { 0 };
        struct sockaddr_in from;
        socklen_t from_size = sizeof from;
        if (recvfrom(listener, message, 400, 0, (struct sockaddr *)&from, &from_size) <= 12)
            return unused;
        while (resolver.hangs)
            test_sleep_ms(1);
        size_t size = 12 + strlen((const char *)message + 12) + 5;
        const bool answers = message[size - 3] == 1 && !resolver.fails; /* it asks for IPv4 */
        message[2] |= 0x80;
        message[3] = resolver.fails ? 0x83 : 0x80;
        message[11] = 0;
        if (answers && resolver.adds_dead_address)
            size = add_answer(message, size, 2);
        if (answers)
            size = add_answer(message, size, 1);
        sendto(listener, message, size, 0, (struct sockaddr *)&from, from_size);
    }
}

static void start(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    listener = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, size) == 0);
    REQUIRE(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    snprintf(listener_name, sizeof listener_name, "127.0.0.1:%d", ntohs(address.sin_port));
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, serve, NULL) == 0 && pthread_detach(thread) == 0);
}

void __real_ares_getaddrinfo(ares_channel channel, const char *host, const char *port,
                             const struct ares_addrinfo_hints *hints, ares_addrinfo_callback take,
                             void *context);

void __wrap_ares_getaddrinfo(ares_channel channel, const char *host, const char *port,
                             const struct ares_addrinfo_hints *hints, ares_addrinfo_callback take,
                             void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    REQUIRE(ares_set_servers_ports_csv(channel, listener_name) == ARES_SUCCESS);
    char other_port[16];
    snprintf(other_port, sizeof other_port, "%d", resolver.port);
    struct ares_addrinfo_hints unsorted = *hints;
    unsorted.ai_flags |= ARES_AI_NOSORT;
    __real_ares_getaddrinfo(channel, host, resolver.port ? other_port : port, &unsorted, take,
                            context);
}
