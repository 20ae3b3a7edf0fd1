#include "events/delivery.h"

#include "base/thread.h"
#include "events/transport.h"

#include <stdlib.h>

struct idem_delivery {
    pthread_mutex_t lock;
    pthread_cond_t answered;
    size_t unanswered;
    bool orphaned;
    bool any_written; /* or may be */
    idem_error failure;
};

idem_delivery *idem_delivery_new(void)
{
    idem_delivery *const delivery = calloc(1, sizeof *delivery);
    if (delivery) {
        pthread_mutex_init(&delivery->lock, NULL);
        idem_cond_init(&delivery->answered);
    }
    return delivery;
}

static void unlock_or_destroy(idem_delivery *delivery)
{
    const bool unused = delivery->orphaned && delivery->unanswered == 0;
    pthread_mutex_unlock(&delivery->lock);
    if (unused) {
        pthread_cond_destroy(&delivery->answered);
        pthread_mutex_destroy(&delivery->lock);
        free(delivery);
    }
}

void idem_delivery_send(idem_delivery *delivery, idem_transport *transport,
                        const idem_message *message)
{
    pthread_mutex_lock(&delivery->lock);
    delivery->unanswered++;
    pthread_mutex_unlock(&delivery->lock);
    transport->methods->send(transport, message, delivery);
}

void idem_delivery_report(idem_delivery *delivery, idem_status status, const char *cause)
{
    pthread_mutex_lock(&delivery->lock);
    delivery->any_written |= status != IDEM_ERR_FAILED;
    if (status != IDEM_OK && delivery->failure.code == IDEM_OK)
        idem_error_set(&delivery->failure, status, "%s", cause);
    if (--delivery->unanswered == 0)
        pthread_cond_signal(&delivery->answered);
    unlock_or_destroy(delivery);
}

bool idem_delivery_has_failed(idem_delivery *delivery)
{
    pthread_mutex_lock(&delivery->lock);
    const bool failed = delivery->failure.code != IDEM_OK;
    pthread_mutex_unlock(&delivery->lock);
    return failed;
}

idem_status idem_delivery_await(idem_delivery *delivery, int64_t deadline_ms, idem_error *error)
{
    pthread_mutex_lock(&delivery->lock);
    while (delivery->unanswered > 0 &&
           idem_cond_wait_until(&delivery->answered, &delivery->lock, deadline_ms))
        continue;
    idem_status status = IDEM_OK;
    if (delivery->unanswered > 0)
        status = IDEM_ERR_IN_PROGRESS;
    else if (delivery->failure.code != IDEM_OK)
        status = idem_error_set(error, delivery->any_written ? IDEM_ERR_ABANDONED : IDEM_ERR_FAILED,
                                "%s", delivery->failure.message);
    pthread_mutex_unlock(&delivery->lock);
    return status;
}

void idem_delivery_free(idem_delivery *delivery)
{
    if (!delivery)
        return;
    pthread_mutex_lock(&delivery->lock);
    delivery->orphaned = true;
    unlock_or_destroy(delivery);
}

void idem_transport_close(idem_transport *transport)
{
    if (transport)
        transport->methods->close(transport);
}
