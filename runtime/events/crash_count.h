/*
 * Counting the crashes that a message causes, for every kind of handler.
 *
 * A counted run leaves a mark in the store before it starts, and clears it afterwards. So a message
 * that only waited its turn is never charged. That costs three calls to the store, so a run is
 * counted only where an earlier consumer may have died.
 */
#pragma once

#include "events/consumer.h"

/* One handler's at one delivery. It is a done record, which no operator is asked to settle. */
typedef struct idem_crash_mark {
    const idem_consumer *consumer;
    idem_digest id;
    uint32_t crashes;
} idem_crash_mark;

typedef enum idem_crash_mark_kind {
    IDEM_MARK_RUN,
    IDEM_MARK_START, /* never cleared, so it counts the consumers that began at this message */
} idem_crash_mark_kind;

/* The mark for the handler whose record for `message` is `record`. Part of the stored format. */
idem_crash_mark idem_crash_mark_of(const idem_consumer *consumer, idem_crash_mark_kind kind,
                                   const idem_message *message, const idem_digest *record);

/* Read `crashes`. The same call to the store sets `*done` if `record`, which may be NULL, is. */
idem_status idem_crash_mark_read(idem_crash_mark *mark, const idem_digest *record, bool *done,
                                 idem_error *error);

/* Store `crashes`. If `running`, any other consumer that finds the mark counts one more. */
idem_status idem_crash_mark_write(const idem_crash_mark *mark, bool running, idem_error *error);
