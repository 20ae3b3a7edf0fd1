/*
 * Events: each handler handles a message once, however often it is delivered.
 *
 * Mark a struct IDEM_EVENT and its handlers IDEM_EVENT_HANDLER, run idem-gen, publish through the
 * generated <type>_publish(), and poll a consumer. Kafka is in <idem/kafka.h>.
 */
#ifndef IDEM_EVENTS_H
#define IDEM_EVENTS_H

#include <idem/map.h>

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Messages */

#define IDEM_EVENT_ID_HEADER "event_id"
#define IDEM_EVENT_TYPE_HEADER "event_type"

/** The bytes of `text`, without its NUL. NULL gives no bytes at all. */
static inline idem_bytes idem_text(const char *text)
{
    const idem_bytes bytes = { (const unsigned char *)text, text ? strlen(text) : 0 };
    return bytes;
}

typedef struct idem_header {
    const char *name;
    idem_bytes value;
} idem_header;

/**
 * A message as it was delivered. Bytes that are absent have a NULL `data`; all others are
 * followed by a NUL. Only the library allocates one, and it may add fields at the end.
 */
typedef struct idem_message {
    const char *topic;
    int32_t partition;
    int64_t offset;
    int64_t timestamp_ms; /* since 1970; -1 if it has none */
    idem_bytes key;
    idem_bytes value; /* absent in a tombstone */
    const idem_header *headers;
    size_t header_count;
} idem_message;

/** The value of the first header with this name, in any letter case; absent if there is none. */
IDEM_API idem_bytes idem_message_header(const idem_message *message, const char *name);

/** The message that an event handler was called for, valid as the call is; NULL for a command. */
IDEM_API const idem_message *idem_call_message(const idem_call *call);

/* Tables. Only idem-gen writes them, and their layout belongs to IDEM_GEN_ABI. */

typedef struct idem_event {
    const char *name; /* the stored name, which is its type header */
    const idem_type *type;
} idem_event;

typedef enum IDEM_ENUM32 idem_guarantee {
    IDEM_GUARANTEE_ONCE, /* and again after a crash */
    IDEM_GUARANTEE_AT_MOST_ONCE,
    IDEM_GUARANTEE_IDEMPOTENT,
    IDEM_GUARANTEE_TRANSACTIONAL,
} idem_guarantee;

typedef struct idem_event_handler {
    const char *id;
    const char *consumer;
    const idem_event *event; /* NULL: it takes every message, as an idem_message */
    idem_guarantee guarantee;
    idem_status (*function)(idem_call *call, const void *payload);
} idem_event_handler;

typedef struct idem_event_map {
    const idem_event_handler *handlers; /* in the order of their declarations */
    size_t handler_count;
    const idem_event *const *events; /* all that the headers declare, handled or not */
    size_t event_count;
} idem_event_map;

/* Transports */

/** What carries messages: Kafka, or memory. Threads: any number may share it; a fork may not. */
typedef struct idem_transport idem_transport;

/** Close the transport, which may be NULL, after its consumers. */
IDEM_API void idem_transport_close(idem_transport *transport);

/* Publishing */

/** A UUID as text, with its NUL. */
#define IDEM_UUID_SIZE 37

/** Write a new UUIDv7. Returns IDEM_ERR_FAILED if the system gives no random numbers. */
IDEM_API idem_status idem_uuid_new(char uuid[IDEM_UUID_SIZE]);

/** Start with IDEM_PUBLISH_OPTIONS_INIT. Zero means the default. */
typedef struct idem_publish_options {
    uint64_t size;
    const char *id; /* the same when an event is published again; NULL: a new UUIDv7 */
    idem_bytes key; /* messages with one key stay in order; absent: any partition */
    const idem_header *headers;
    size_t header_count;
} idem_publish_options;

#define IDEM_PUBLISH_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_publish_options)

/**
 * The call behind <type>_publish() and <type>_publish_many(): publish `count` events, and wait
 * until the broker has acknowledged them. `options` is NULL, or one for each event. An event that
 * fails holds back the later ones with its key.
 *
 * Returns IDEM_ERR_FAILED if none was published, and IDEM_ERR_ABANDONED if any may have been;
 * publishing again with the same ids is then safe. Nothing is sent if one of them is unfit.
 * Ownership: nothing is kept. `error` may be NULL.
 */
IDEM_API idem_status idem_publish(idem_transport *transport, const char *topic,
                                  const idem_event *event, const void *payloads, size_t count,
                                  const idem_publish_options *options, idem_error *error);

/** The same for one value as it is. It gets no type header, and no id unless one is given. */
IDEM_API idem_status idem_publish_raw(idem_transport *transport, const char *topic,
                                      idem_bytes value, const idem_publish_options *options,
                                      idem_error *error);

/* The outbox */

/**
 * The call behind <type>_emit(): add an event to the transaction of an IDEM_TRANSACTIONAL handler.
 * A relay publishes it if, and only if, that commits. Its id is fixed by this call.
 *
 * Return any status but IDEM_OK from the handler, which gives the caller its cause. It is
 * IDEM_ERR_FAILED, and the handler's writes will not commit even if it goes on to return IDEM_OK.
 * For a handler that is not transactional it is IDEM_ERR_ABANDONED, as nothing can be undone, and
 * the call ends that way even if the handler returns IDEM_OK.
 *
 * Ownership: nothing is kept. `options` may be NULL. Threads: one at a time for a transaction.
 */
IDEM_API idem_status idem_emit(idem_call *call, const char *topic, const idem_event *event,
                               const void *payload, const idem_publish_options *options);

/** What publishes emitted events. */
typedef struct idem_relay idem_relay;

/** Start with IDEM_RELAY_OPTIONS_INIT. Zero means the default. */
typedef struct idem_relay_options {
    uint64_t size;
    uint64_t poll_ms;  /* how often it looks for events of other processes; 0: 100 */
    uint64_t retry_ms; /* the pause before it tries held events, or the store, again; 0: 1 second */
    uint64_t turn_ms;  /* how long a hung relay or a silent broker holds others up; 0: 3 seconds */
    uint64_t max_batch; /* the events that it reads and sends together; 0: 1,000 */
} idem_relay_options;

#define IDEM_RELAY_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_relay_options)

/**
 * Publish the events of the bus's namespace, from now on, each at least once. Any number of
 * processes may do so on one store: events with one topic and key keep the order of their commits.
 * The bus's observer is told of trouble, as IDEM_NOTICE_UNPUBLISHED or IDEM_NOTICE_STORE_ERROR.
 *
 * Returns IDEM_ERR_ARGUMENT if the store has no outbox, and IDEM_ERR_STORE if it cannot be reached.
 *
 * Ownership: close `*relay` before its bus and its transport; it is NULL after any failure.
 * `options` and `error` may be NULL.
 * Threads: it has its own. A forked child opens its own relay, and leaves its parent's alone.
 */
IDEM_API idem_status idem_relay_open(idem_relay **relay, idem_bus *bus, idem_transport *transport,
                                     const idem_relay_options *options, idem_error *error);

/**
 * Finish the batch that is being sent, send one more if this bus has committed events since, and
 * free `relay`, which may be NULL. What is left stays in the outbox.
 */
IDEM_API void idem_relay_close(idem_relay *relay);

/*
 * Looking into the outbox of the bus's namespace, as idemctl does. These fail as idem_relay_open()
 * does. Ownership: they keep nothing, and `error` may be NULL. Threads: any; they block.
 */

typedef struct idem_outbox_backlog {
    uint64_t events;           /* that are not published yet */
    uint64_t held;             /* those of them that failed, or wait behind one that did */
    int64_t oldest_age_ms;     /* 0 with no events */
    uint64_t other_namespaces; /* the events that this bus's relays leave to others */
} idem_outbox_backlog;

IDEM_API idem_status idem_outbox_count(idem_bus *bus, idem_outbox_backlog *backlog,
                                       idem_error *error);

/** An event that holds back its key. It is valid during the visitor's call. */
typedef struct idem_held_event {
    idem_digest id; /* of its row */
    int64_t age_ms;
    const char *cause;           /* "" until it has been tried itself */
    const idem_message *message; /* with no partition or offset; NULL if it cannot be opened */
} idem_held_event;

/** Returns false to stop the listing. It may discard the event. */
typedef bool idem_held_event_visitor(void *context, const idem_held_event *event);

/** Visit the first held event of each key. */
IDEM_API idem_status idem_outbox_list(idem_bus *bus, idem_held_event_visitor *visit, void *context,
                                      idem_error *error);

/**
 * Delete an event that idem_outbox_list() shows, unpublished, so that its key goes on. Returns
 * IDEM_ERR_NOT_ABANDONED if no such event holds back a key.
 */
IDEM_API idem_status idem_outbox_discard(idem_bus *bus, const idem_digest *id, idem_error *error);

/* Consuming */

#define IDEM_REPORTS(X) \
    X(IDEM_REPORT_RETRYING, "retrying")           /* a handler failed, and will run again */ \
    X(IDEM_REPORT_WAITING, "waiting")             /* for another's claim, or for the store */ \
    X(IDEM_REPORT_DEAD_LETTERED, "dead_lettered") /* the broker has the copy */ \
    X(IDEM_REPORT_STUCK, "stuck")                 /* given up on, with no dead-letter topic */ \
    X(IDEM_REPORT_REJECTED, "rejected")           /* a final no, with no dead-letter topic */ \
    X(IDEM_REPORT_IGNORED, "ignored")             /* known, but no handler here takes it */ \
    X(IDEM_REPORT_TRANSPORT_ERROR, "transport_error") \
    X(IDEM_REPORT_LOST, "lost") /* the broker removed messages that the group had not read */

#define IDEM_ENUMERATOR(name, text) name,
typedef enum IDEM_ENUM32 idem_report_kind {
    IDEM_REPORTS(IDEM_ENUMERATOR) IDEM_REPORT_KINDS
} idem_report_kind;
#undef IDEM_ENUMERATOR

/** A name for logs and metrics, such as "dead_lettered". The text is static. */
IDEM_API const char *idem_report_name(idem_report_kind kind);

/** Something that held a message up or turned it aside. It is valid during the reporter's call. */
typedef struct idem_report {
    idem_report_kind kind;
    idem_status status;
    uint32_t attempts;           /* that this consumer has seen fail */
    const idem_message *message; /* NULL if it concerns none */
    const char *handler;         /* its id; NULL if it concerns none */
    const idem_error *cause;
} idem_report;

/** Called from the consumer's poll or close, with the bus's `context`. It must not call either. */
typedef void idem_reporter(void *context, const idem_report *report);

/** Whether one id on two topics is one event. A consumer of several topics must say. */
enum {
    IDEM_IDS_SHARED = 1, /* it is, as with UUIDs, or a topic that mirrors another */
    IDEM_IDS_PER_TOPIC,  /* it is not, as when each producer numbers its own events */
};

/** Start with IDEM_CONSUMER_OPTIONS_INIT. Zero means the default. */
typedef struct idem_consumer_options {
    uint64_t size;
    uint64_t ttl_s;                /* how long a duplicate is recognised; 0: the bus's */
    uint64_t max_attempts;         /* for each handler and message; 0: 10 */
    uint64_t backoff_ms;           /* before the second attempt, then doubled; 0: 100 */
    uint64_t max_backoff_ms;       /* 0: 30 seconds */
    uint64_t max_batch;            /* the claims that go to the store together; 0: 256 */
    uint64_t trust_ids;            /* 1: a known id is a duplicate even if its body differs */
    const char *dead_letter_topic; /* NULL: a message that is given up on stops its partition */
    const char *id_header;         /* NULL: "event_id" */
    const char *group;             /* NULL: the consumer's name */
    idem_reporter *reporter;
    uint64_t id_scope; /* IDEM_IDS_SHARED or IDEM_IDS_PER_TOPIC; 0: shared, for one topic */
    uint64_t ignore_unknown_types; /* 1: pass a type that the map lacks; 0: give up on it */
} idem_consumer_options;

#define IDEM_CONSUMER_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_consumer_options)

/**
 * One member of a consumer group. Threads: one at a time, which also runs the handlers. Open
 * several to work on partitions in parallel.
 */
typedef struct idem_consumer idem_consumer;

/**
 * Join the group, to run the handlers in `map` whose consumer is `name` on `topics`, a list
 * with commas between. Several topics need `id_scope`. A new group starts at the earliest offset.
 *
 * Ownership: the texts and `options` are copied, and `map` is not. Close `*consumer` before its bus
 * and its transport; it is NULL after any failure. `options` and `error` may be NULL.
 */
IDEM_API idem_status idem_consumer_open(idem_consumer **consumer, idem_bus *bus,
                                        idem_transport *transport, const idem_event_map *map,
                                        const char *name, const char *topics,
                                        const idem_consumer_options *options, idem_error *error);

/**
 * Wait up to `timeout_ms` for work, and do one batch of it. No claim is held once it returns.
 *
 * Any status but IDEM_OK is trouble to log: a stuck partition, a rejection that was not
 * dead-lettered, messages lost to retention, or a fault of the store or the transport. Go on
 * polling; the consumer recovers by itself where it can, and other partitions are not held up.
 * `error` may be NULL.
 */
IDEM_API idem_status idem_consumer_poll(idem_consumer *consumer, uint64_t timeout_ms,
                                        idem_error *error);

/** Give the message at which each stuck partition stopped a new set of attempts. Between polls. */
IDEM_API void idem_consumer_resume(idem_consumer *consumer);

/** Commit what is finished, leave the group, and free the consumer, which may be NULL. */
IDEM_API void idem_consumer_close(idem_consumer *consumer);

/* The memory transport, for your own tests */

/**
 * Open a transport whose topics appear on first use, each with `partitions` (1 to 1024), and
 * keep every message until it is closed.
 *
 * Ownership: close `*transport` with idem_transport_close(); it is NULL after any failure.
 */
IDEM_API idem_status idem_memory_transport_open(idem_transport **transport, size_t partitions,
                                                idem_error *error);

/**
 * A topic's messages in the order of publishing; NULL past the last, or on another transport.
 * Ownership: the transport's, until it is closed.
 */
IDEM_API const idem_message *idem_testing_message(idem_transport *transport, const char *topic,
                                                  size_t index);

/** How many of a topic's messages `group` has yet to commit; SIZE_MAX on another transport. */
IDEM_API size_t idem_testing_lag(idem_transport *transport, const char *topic, const char *group);

/** Forget every commit, so that all is delivered again. IDEM_ERR_ARGUMENT on another transport. */
IDEM_API idem_status idem_testing_redeliver(idem_transport *transport);

#ifdef __cplusplus
}
#endif

#endif
