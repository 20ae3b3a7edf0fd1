#include "support/http/client.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

void client_write(int fd, const void *data, size_t size)
{
    REQUIRE(send(fd, data, size, MSG_NOSIGNAL) == (ssize_t)size);
}

int client_start(int port, const char *method_and_target, const char *headers, const char *body)
{
    char *request;
    const int size =
        asprintf(&request, "%s HTTP/1.1\r\nHost: test\r\nContent-Length: %zu\r\n%s\r\n%s",
                 method_and_target, strlen(body), headers, body);
    const int fd = test_connect(port);
    REQUIRE(size > 0 && fd >= 0);
    client_write(fd, request, (size_t)size);
    free(request);
    return fd;
}

answer client_read(int fd)
{
    answer got = { 0 };
    size_t size = 0;
    for (size_t wanted = sizeof got.text - 1; size < wanted;) {
        const ssize_t count = read(fd, got.text + size, got.body_at ? wanted - size : 1);
        if (count <= 0)
            break;
        size += (size_t)count;
        if (got.body_at || size < 4 || strcmp(got.text + size - 4, "\r\n\r\n") != 0)
            continue;
        got.body_at = size;
        got.status = (int)strtol(got.text + sizeof "HTTP/1.1", NULL, 10);
        const char *const length = strcasestr(got.text, "\nContent-Length:");
        const size_t stated = length ? strtoul(strchr(length, ':') + 1, NULL, 10) : SIZE_MAX;
        if (got.status == 204 || stated < wanted - size)
            wanted = size + (got.status == 204 ? 0 : stated);
    }
    return got;
}

answer client_finish(int fd)
{
    const answer got = client_read(fd);
    close(fd);
    return got;
}
