#include "http/microhttpd/upload.h"

#include "base/clock.h"
#include "base/common.h"

#include <stdlib.h>
#include <sys/socket.h>

enum { SMALL_BODY_BYTES = 16 << 10, PROGRESS_BYTES = 64 << 10 };

void idem_upload_free(idem_uploads *uploads, idem_upload *upload)
{
    *uploads->used_bytes -= upload->capacity;
    free(upload->data);
    upload->data = NULL;
    upload->capacity = 0;
}

/* Large bodies leave the last quarter of the budget to small ones. */
static bool grow(idem_uploads *uploads, idem_upload *upload, size_t capacity)
{
    const size_t limit = uploads->budget_bytes / 4 * (capacity > SMALL_BODY_BYTES ? 3 : 4);
    const size_t more = capacity - upload->capacity;
    const size_t used = atomic_fetch_add(uploads->used_bytes, more) + more;
    upload->capacity = capacity;
    char *const data = used <= limit ? realloc(upload->data, capacity) : NULL;
    if (data)
        upload->data = data;
    else
        idem_upload_free(uploads, upload);
    return data != NULL;
}

void idem_upload_stop_deadline(idem_uploads *uploads, idem_upload *upload)
{
    if (upload->deadline_ms != 0)
        TAILQ_REMOVE(&uploads->arriving, upload, link);
    upload->deadline_ms = 0;
}

static void renew_deadline(idem_uploads *uploads, idem_upload *upload)
{
    idem_upload_stop_deadline(uploads, upload);
    upload->deadline_ms = idem_rough_now_ms() + uploads->timeout_ms;
    TAILQ_INSERT_TAIL(&uploads->arriving, upload, link);
}

bool idem_upload_start(idem_uploads *uploads, idem_upload *upload, int fd, size_t size)
{
    upload->fd = fd;
    if (!grow(uploads, upload, size))
        return false;
    renew_deadline(uploads, upload);
    return true;
}

void idem_upload_append(idem_uploads *uploads, idem_upload *upload, const char *data, size_t size)
{
    const size_t total = upload->size + size;
    if (total > uploads->max_body_bytes)
        idem_upload_free(uploads, upload);
    else if (upload->data && total > upload->capacity)
        grow(uploads, upload,
             2 * total < uploads->max_body_bytes ? 2 * total : uploads->max_body_bytes);
    if (upload->data)
        memcpy(upload->data + upload->size, data, size);
    if (total / PROGRESS_BYTES > upload->size / PROGRESS_BYTES)
        renew_deadline(uploads, upload);
    upload->size = total;
}

int64_t idem_uploads_expire(idem_uploads *uploads)
{
    for (idem_upload *upload; (upload = TAILQ_FIRST(&uploads->arriving));) {
        const int64_t left_ms = upload->deadline_ms - idem_now_ms();
        /* With input waiting, it is the server that is late, as after a slow handler. */
        if (left_ms > 0 || recv(upload->fd, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
            return idem_max(left_ms, 0);
        shutdown(upload->fd, SHUT_RDWR);
        idem_upload_stop_deadline(uploads, upload);
    }
    return -1;
}
