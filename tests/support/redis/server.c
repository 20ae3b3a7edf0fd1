#include "support/redis/server.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLUSTER_BUS_OFFSET = 10000 };

typedef struct file_path {
    char text[96];
} file_path;

static file_path path_of(const test_redis *server, const char *name)
{
    file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", server->folder.path, name);
    return path;
}

/* A bound socket that never listens keeps a port from others, yet lets Redis bind it too. */
static int reserve_port(int *port)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)*port),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(fd >= 0);
    if (*port > UINT16_MAX || bind(fd, (struct sockaddr *)&address, size) != 0) {
        close(fd);
        return -1;
    }
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0);
    REQUIRE(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return fd;
}

void test_redis_configure(const test_redis *server, const char *format, ...)
{
    FILE *file = fopen(path_of(server, "redis.conf").text, "ae");
    REQUIRE(file);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    REQUIRE(fputc('\n', file) != EOF && fclose(file) == 0);
}

void test_redis_relax(char *url, size_t size, const char *default_url)
{
    const char separator = strchr(default_url, '?') ? '&' : '?';
    REQUIRE(snprintf(url, size, "%s%cdurability=relaxed", default_url, separator) < (int)size);
}

test_redis test_redis_reserve(void)
{
    test_redis server = { .folder = test_folder_make() };
    for (;;) {
        server.port = 0;
        server.reservations[0] = reserve_port(&server.port);
        REQUIRE(server.reservations[0] >= 0);
        server.reservations[1] = reserve_port(&(int){ server.port + CLUSTER_BUS_OFFSET });
        if (server.reservations[1] >= 0)
            break;
        close(server.reservations[0]);
    }
    snprintf(server.default_url, sizeof server.default_url, "redis://127.0.0.1:%d", server.port);
    test_redis_relax(server.url, sizeof server.url, server.default_url);
    test_redis_configure(&server,
                         "bind 127.0.0.1\nport %d\ndir %s\nunixsocket %s\nsave \"\"\n"
                         "user tests on >tests ~* &* +@all",
                         server.port, server.folder.path, path_of(&server, "redis.sock").text);
    return server;
}

test_redis test_redis_start(const char *settings)
{
    test_redis server = test_redis_reserve();
    test_redis_configure(&server, "%s", settings ? settings : "");
    test_redis_restart(&server);
    return server;
}

/* The unix socket works whatever TLS and passwords a test has set up. */
static redisContext *connect_to(const test_redis *server)
{
    redisContext *context = redisConnectUnix(path_of(server, "redis.sock").text);
    REQUIRE(context);
    redisReply *reply = context->err ? NULL : redisCommand(context, "AUTH tests tests");
    if (!reply) {
        redisFree(context);
        return NULL;
    }
    freeReplyObject(reply);
    return context;
}

static bool is_ready(const test_redis *server)
{
    if (waitpid(server->pid, NULL, WNOHANG) == server->pid) {
        test_wait(test_spawn((const char *[]){ "cat", path_of(server, "redis.log").text, NULL },
                             "/dev/stderr"));
        test_die(__FILE__, __LINE__, "the Redis server exited; its log is above");
    }
    redisContext *context = connect_to(server);
    if (!context)
        return false;
    redisFree(context);
    return !test_redis_says(server, "LOADING", "PING");
}

void test_redis_restart(test_redis *server)
{
    if (server->pid)
        test_redis_kill(server);
    const char *binary = getenv("IDEM_TEST_REDIS_SERVER");
    server->pid = test_spawn((const char *[]){ binary && *binary ? binary : "redis-server",
                                               path_of(server, "redis.conf").text,
                                               server->sentinel ? "--sentinel" : NULL, NULL },
                             path_of(server, "redis.log").text);
    AWAIT(is_ready(server));
}

void test_redis_kill(test_redis *server)
{
    test_kill(server->pid);
    server->pid = 0;
}

void test_redis_stop(test_redis *server)
{
    if (server->pid)
        test_redis_kill(server);
    close(server->reservations[0]);
    close(server->reservations[1]);
    test_folder_remove(&server->folder);
}

static redisReply *send_command(const test_redis *server, const char *format, va_list arguments)
{
    redisContext *context = connect_to(server);
    REQUIRE(context);
    redisReply *reply = redisvCommand(context, format, arguments);
    REQUIRE(reply);
    redisFree(context);
    return reply;
}

redisReply *test_redis_command(const test_redis *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = send_command(server, format, arguments);
    va_end(arguments);
    return reply;
}

long long test_redis_run(const test_redis *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = send_command(server, format, arguments);
    va_end(arguments);
    if (reply->type == REDIS_REPLY_ERROR)
        test_die(format, 0, reply->str);
    const long long number = reply->type == REDIS_REPLY_INTEGER ? reply->integer : 0;
    freeReplyObject(reply);
    return number;
}

bool test_redis_says(const test_redis *server, const char *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = send_command(server, format, arguments);
    va_end(arguments);
    const bool found = reply->str && strstr(reply->str, text);
    freeReplyObject(reply);
    return found;
}

long long test_redis_info(const test_redis *server, const char *label)
{
    redisReply *reply = test_redis_command(server, "INFO all");
    REQUIRE(reply->type == REDIS_REPLY_STRING);
    const char *found = strstr(reply->str, label);
    const long long number = found ? strtoll(found + strlen(label), NULL, 10) : 0;
    freeReplyObject(reply);
    return number;
}

void test_redis_freeze(const test_redis *server)
{
    REQUIRE(server->pid > 0 && kill(server->pid, SIGSTOP) == 0);
    siginfo_t stopped;
    REQUIRE(waitid(P_PID, (id_t)server->pid, &stopped, WSTOPPED | WNOWAIT) == 0);
}

void test_redis_thaw(const test_redis *server)
{
    REQUIRE(server->pid > 0 && kill(server->pid, SIGCONT) == 0);
}
