/* The broker's answers to some messages. Whoever sent them may stop waiting at any time. */
#pragma once

#include <idem/events.h>

typedef struct idem_delivery idem_delivery;

/* NULL if memory runs out. */
idem_delivery *idem_delivery_new(void);

void idem_delivery_send(idem_delivery *delivery, idem_transport *transport,
                        const idem_message *message);

/*
 * For transports, on any thread: one message was acknowledged (IDEM_OK), was not written
 * (IDEM_ERR_FAILED), or may have been (IDEM_ERR_ABANDONED).
 */
IDEM_API void idem_delivery_report(idem_delivery *delivery, idem_status status, const char *cause);

/* Whether any of the answers so far is a failure. */
bool idem_delivery_has_failed(idem_delivery *delivery);

/* As idem_publish() returns, for all that was sent; IDEM_ERR_IN_PROGRESS at `deadline_ms`. */
idem_status idem_delivery_await(idem_delivery *delivery, int64_t deadline_ms, idem_error *error);

/* It may be NULL. Answers that are still to come are dropped. */
void idem_delivery_free(idem_delivery *delivery);
