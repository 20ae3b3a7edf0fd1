/* Sending a list of messages, so that none overtakes an earlier one with its topic and key. */
#pragma once

#include "events/transport.h"

typedef enum idem_fate {
    IDEM_FATE_NOT_SENT,  /* it is behind one that was not published, or the call was cancelled */
    IDEM_FATE_PUBLISHED, /* the broker has acknowledged it */
    IDEM_FATE_REFUSED,   /* it surely was not written */
    IDEM_FATE_UNKNOWN,   /* it may have been written, or may yet be */
} idem_fate;

typedef struct idem_receipt {
    idem_fate fate;
    const char *cause; /* NULL unless it was refused, or is unknown */
} idem_receipt;

typedef struct idem_send_options {
    bool chain_keyless;  /* a topic's messages without a key count as one key */
    idem_cancel *cancel; /* it may be NULL. What is on its way when it is due is unknown. */
} idem_send_options;

/*
 * Send `messages`, and wait for the broker's answers; the transport has the time limit. A message
 * that is not published holds back the later ones with its topic and key, and no others.
 *
 * Returns one receipt for each message, in `memory`; NULL, with nothing sent, if that ran out.
 */
const idem_receipt *idem_send(idem_transport *transport, const idem_message *messages, size_t count,
                              idem_send_options options, idem_arena *memory);
