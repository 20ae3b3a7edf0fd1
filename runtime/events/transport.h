/* What a transport does. It only moves messages and offsets; the rules are the consumer's. */
#pragma once

#include "events/delivery.h"

#include <idem/events.h>

/* A way to stop waiting for the broker. The waiting thread asks it this often. */
enum { IDEM_CANCEL_CHECK_MS = 50 };
typedef struct idem_cancel {
    bool (*is_due)(struct idem_cancel *cancel);
} idem_cancel;

static inline bool idem_cancel_is_due(idem_cancel *cancel)
{
    return cancel && cancel->is_due(cancel);
}

typedef struct idem_transport_methods idem_transport_methods;

/* The first member of a transport's own struct. */
struct idem_transport {
    const idem_transport_methods *methods;
};

/* The first member of a transport's struct for one member of a group. */
typedef struct idem_group_member {
    idem_transport *transport;
} idem_group_member;

/* It outlasts the member. Its functions are called only from `next` and `leave`. */
typedef struct idem_membership idem_membership;
struct idem_membership {
    const char *group;
    const char *const *topics;
    size_t topic_count;

    /* The partition is being taken away. This may call `pause`. */
    void (*revoked)(idem_membership *membership, const char *topic, int32_t partition);
    /* After IDEM_REPORT_LOST, `next` gives NULL, so that each loss has a poll to itself. */
    void (*troubled)(idem_membership *membership, idem_report_kind kind, const idem_error *cause);
};

struct idem_transport_methods {
    /* Copy the topic, key, value and headers, and call idem_delivery_report() once, in time. */
    void (*send)(idem_transport *transport, const idem_message *message, idem_delivery *delivery);

    /*
     * A batch is messages to one topic, of which each partition takes all or none. `begin_batch`
     * returns how many bytes fit, or 0 if there is no batch to be had just now; a lone message may
     * be larger. `end_batch` sends them, and reports on each before it returns. These are NULL
     * where `send` answers at once.
     */
    size_t (*begin_batch)(idem_transport *transport, const char *topic, bool may_wait);
    void (*add_to_batch)(idem_transport *transport, const idem_message *message,
                         idem_delivery *delivery);
    void (*end_batch)(idem_transport *transport, idem_cancel *cancel);

    void (*close)(idem_transport *transport);

    idem_status (*join)(idem_transport *transport, idem_membership *membership,
                        idem_group_member **member, idem_error *error);
    /* A partition's next message, which lasts until the next call; or NULL. */
    const idem_message *(*next)(idem_group_member *member, int timeout_ms);
    /* Hold a partition's messages back, or go on after the last that `next` gave. */
    void (*pause)(idem_group_member *member, const char *topic, int32_t partition, bool paused);
    /* All before `offset` is finished. The group may learn it later, or after a fault never. */
    void (*commit)(idem_group_member *member, const char *topic, int32_t partition, int64_t offset);
    void (*leave)(idem_group_member *member);
};
