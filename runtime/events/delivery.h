/* The broker's answer to one message. Whoever sent it may stop waiting at any time. */
#pragma once

#include <idem/events.h>

typedef struct idem_delivery idem_delivery;

/* NULL if memory runs out. It must then be given to a transport. */
idem_delivery *idem_delivery_new(void);

/*
 * For transports, on any thread: the message was acknowledged (IDEM_OK), was not written
 * (IDEM_ERR_FAILED), or may have been (IDEM_ERR_ABANDONED).
 */
IDEM_API void idem_delivery_report(idem_delivery *delivery, idem_status status, const char *cause);

/* IDEM_ERR_FAILED for all of a batch, where the fault may be its size or another message's. */
IDEM_API void idem_delivery_refuse_batch(idem_delivery *delivery, const char *cause);

/* The answer, or IDEM_ERR_IN_PROGRESS at `deadline_ms`; with 0, at once. */
idem_status idem_delivery_await(idem_delivery *delivery, int64_t deadline_ms, idem_error *error);

/* Once it has its answer. */
bool idem_delivery_was_refused_with_batch(const idem_delivery *delivery);

/* It may be NULL. An answer that is still to come is dropped. */
void idem_delivery_free(idem_delivery *delivery);
