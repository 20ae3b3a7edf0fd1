/* An HTTP client that sends exactly the bytes that it is given, to a loopback port. */
#pragma once

#include "support/process.h"

#include <string.h>

typedef struct answer {
    int status;      /* 0 if the connection closed first */
    char text[2048]; /* the head, and the start of the body */
    size_t body_at;
} answer;

void client_write(int fd, const void *data, size_t size);

/* Connect and send a request with a Content-Length. Each line of `headers` ends with CRLF. */
int client_start(int port, const char *method_and_target, const char *headers, const char *body);

/* Read one response. Without a Content-Length, that is until the server closes. */
answer client_read(int fd);

/* Read one response and close. */
answer client_finish(int fd);

static inline answer client_ask(int port, const char *method_and_target, const char *headers,
                                const char *body)
{
    return client_finish(client_start(port, method_and_target, headers, body));
}

#define KEY(key) "Idempotency-Key: " key "\r\n"
#define REPLAYED "\r\nIdempotent-Replayed: true\r\n"

#define EXPECT_ANSWER(asked, expected_status, words) \
    do { \
        const answer got = (asked); \
        cr_assert(got.status == (expected_status) && strstr(got.text, words), "got: %s", \
                  got.text); \
    } while (0)
