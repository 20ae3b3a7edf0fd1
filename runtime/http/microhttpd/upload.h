/* Bodies in flight. They share a budget of memory, and each must keep arriving. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

typedef struct idem_upload {
    char *data; /* NULL if there was no room */
    size_t size;
    size_t capacity; /* which is what the budget is charged */
    int fd;
    int64_t deadline_ms; /* 0 unless it is arriving */
    TAILQ_ENTRY(idem_upload) link;
} idem_upload;

/* One thread's uploads. */
typedef struct idem_uploads {
    atomic_size_t *used_bytes; /* by all threads */
    size_t budget_bytes;
    size_t max_body_bytes;
    int64_t timeout_ms;
    TAILQ_HEAD(, idem_upload) arriving; /* the earliest deadline first */
} idem_uploads;

/* Make room for `size` bytes of a zeroed upload, and start its deadline. False if there is none. */
bool idem_upload_start(idem_uploads *uploads, idem_upload *upload, int fd, size_t size);

/* What does not fit is only counted, and the rest is then dropped too. */
void idem_upload_append(idem_uploads *uploads, idem_upload *upload, const char *data, size_t size);

void idem_upload_stop_deadline(idem_uploads *uploads, idem_upload *upload);
void idem_upload_free(idem_uploads *uploads, idem_upload *upload);

/* Shut down the sockets of those that are late. Returns the time to the next deadline, or -1. */
int64_t idem_uploads_expire(idem_uploads *uploads);
