#include "events/delivery.h"

#include "base/thread.h"
#include "events/transport.h"

#include <stdlib.h>

struct idem_delivery {
    pthread_mutex_t lock;
    pthread_cond_t answered;
    idem_status status;
    bool orphaned;
    bool refused_with_batch;
    idem_error cause;
};

idem_delivery *idem_delivery_new(void)
{
    idem_delivery *const delivery = malloc(sizeof *delivery);
    if (delivery) {
        pthread_mutex_init(&delivery->lock, NULL);
        idem_cond_init(&delivery->answered);
        delivery->status = IDEM_ERR_IN_PROGRESS;
        delivery->orphaned = delivery->refused_with_batch = false;
    }
    return delivery;
}

static void unlock_or_destroy(idem_delivery *delivery)
{
    const bool unused = delivery->orphaned && delivery->status != IDEM_ERR_IN_PROGRESS;
    pthread_mutex_unlock(&delivery->lock);
    if (unused) {
        pthread_cond_destroy(&delivery->answered);
        pthread_mutex_destroy(&delivery->lock);
        free(delivery);
    }
}

void idem_delivery_report(idem_delivery *delivery, idem_status status, const char *cause)
{
    pthread_mutex_lock(&delivery->lock);
    delivery->status = status;
    if (status != IDEM_OK)
        idem_error_set(&delivery->cause, status, "%s", cause);
    pthread_cond_signal(&delivery->answered);
    unlock_or_destroy(delivery);
}

void idem_delivery_refuse_batch(idem_delivery *delivery, const char *cause)
{
    delivery->refused_with_batch = true;
    idem_delivery_report(delivery, IDEM_ERR_FAILED, cause);
}

idem_status idem_delivery_await(idem_delivery *delivery, int64_t deadline_ms, idem_error *error)
{
    pthread_mutex_lock(&delivery->lock);
    while (delivery->status == IDEM_ERR_IN_PROGRESS && deadline_ms != 0 &&
           idem_cond_wait_until(&delivery->answered, &delivery->lock, deadline_ms))
        continue;
    const idem_status status = delivery->status;
    if (error && status != IDEM_OK && status != IDEM_ERR_IN_PROGRESS)
        *error = delivery->cause;
    pthread_mutex_unlock(&delivery->lock);
    return status;
}

bool idem_delivery_was_refused_with_batch(const idem_delivery *delivery)
{
    return delivery->refused_with_batch;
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
