#include "store/redis/client/request.h"

#include "base/clock.h"

void idem_redis_request_open(redis_requests *requests, redis_request *request)
{
    /* A batch has one deadline, so only its first looks for its place. */
    redis_request *before = requests->newest;
    if (!before || before->deadline_ms != request->deadline_ms)
        before = TAILQ_LAST(&requests->open, redis_queue);
    while (before && before->deadline_ms > request->deadline_ms)
        before = TAILQ_PREV(before, redis_queue, by_deadline);
    if (before)
        TAILQ_INSERT_AFTER(&requests->open, before, request, by_deadline);
    else
        TAILQ_INSERT_HEAD(&requests->open, request, by_deadline);
    requests->newest = request;
    request->requests = requests;
}

void idem_redis_request_close(redis_request *request)
{
    redis_requests *const requests = request->requests;
    idem_redis_request_hold(request);
    TAILQ_REMOVE(&requests->open, request, by_deadline);
    if (requests->newest == request)
        requests->newest = NULL;
}

void idem_redis_request_restart(redis_request *request)
{
    request->asking = false;
    if (request->methods->restart)
        request->methods->restart(request);
    idem_redis_request_send(request);
}

void idem_redis_request_delay(redis_request *request, const idem_error *cause)
{
    redis_requests *const requests = request->requests;
    const int64_t now_ms = idem_now_ms();
    const int64_t due_ms = now_ms + idem_redis_backoff_ms(++request->delays);
    if (TAILQ_EMPTY(&requests->delayed) || due_ms < requests->delayed_to_ms)
        requests->delayed_to_ms = due_ms;
    idem_redis_request_restart(request);
    idem_redis_request_move(request, &requests->delayed, NULL);
    idem_redis_note_trouble(requests, cause, now_ms);
}

void idem_redis_note_trouble(redis_requests *requests, const idem_error *cause, int64_t now_ms)
{
    requests->trouble = *cause;
    requests->trouble_ms = now_ms;
}
