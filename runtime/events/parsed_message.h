/* What a consumer makes of a message: whose it is, which event it is, and what it says. */
#pragma once

#include "codec/identity.h"
#include "events/consumer.h"

/* Where a dead letter came from. It stays the identity of one that has no id. */
#define IDEM_TOPIC_HEADER "idem_topic"
#define IDEM_PARTITION_HEADER "idem_partition"
#define IDEM_OFFSET_HEADER "idem_offset"
#define IDEM_TIMESTAMP_HEADER "idem_timestamp"

/* A place is a topic, a partition and an offset. An origin is a place and a timestamp. */
enum { IDEM_PLACE_PARTS = 3, IDEM_ORIGIN_PARTS = 4, IDEM_EVENT_FORMERS_MAX = 2 };

typedef struct idem_parsed_message {
    const idem_message *message;
    idem_bytes keys[IDEM_ORIGIN_PARTS]; /* its id, or its origin */
    size_t key_count;                   /* 0: it is for no handler */
    idem_bytes first_topic;             /* its own, or a dead letter's earlier one */
    const idem_event *event;            /* NULL: it is for no typed handler */
    const void *payload;
    idem_identity for_event, for_raw; /* but for the ids, which depend on the handler */
} idem_parsed_message;

/*
 * Returns IDEM_ERR_MEMORY, or why some handlers cannot be given the message. The others still
 * take it. `parsed` points into `message` and `memory`.
 */
idem_status idem_message_parse(const idem_consumer *consumer, const idem_message *message,
                               idem_parsed_message *parsed, idem_arena *memory, idem_error *error);

static inline bool idem_parsed_has_id(const idem_parsed_message *parsed)
{
    return parsed->key_count == 1;
}

static inline bool idem_parsed_is_for(const idem_parsed_message *parsed,
                                      const idem_subscription *subscription)
{
    return parsed->key_count > 0 &&
           (!subscription->handler->event || subscription->handler->event == parsed->event);
}

/* The identity may point into `formers`. */
idem_identity idem_parsed_identity(const idem_parsed_message *parsed, const char *name_space,
                                   const idem_event_handler *handler, bool per_topic,
                                   idem_former formers[IDEM_EVENT_FORMERS_MAX]);

/* Its origin when it was first consumed. False if memory runs out. */
bool idem_message_origin(const idem_message *message, idem_bytes origin[IDEM_ORIGIN_PARTS],
                         idem_arena *memory);

/* A number as text; absent if memory runs out. */
idem_bytes idem_decimal(int64_t number, idem_arena *memory);
