/* Messages and topics, whatever carries them. */
#pragma once

#include <idem/events.h>

#include <sys/queue.h>

/* A message that owns all that it points to, in one block for free(). */
typedef struct idem_queued_message {
    STAILQ_ENTRY(idem_queued_message) link;
    size_t size;
    idem_message message;
    idem_header headers[];
} idem_queued_message;

/* NULL if memory runs out. */
IDEM_API idem_queued_message *idem_queued_message_new(const idem_message *message);

static inline bool idem_bytes_equal(idem_bytes a, idem_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Whether a header is called `name`, in any letter case and whatever the locale. */
bool idem_header_is(const idem_header *header, const char *name);

/* IDEM_ERR_ARGUMENT unless Kafka allows the name. `role` is for the message. */
idem_status idem_topic_check(const char *topic, const char *role, idem_error *error);

/* What a producer sends when it forgot the value. Taken for an id, it would merge events. */
bool idem_is_blank_value(idem_bytes value);
