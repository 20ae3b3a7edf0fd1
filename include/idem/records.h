/*
 * Finding unfinished records, and settling them by their ids, as idemctl does.
 *
 * Ownership: these calls keep nothing that they are given. `error` may be NULL.
 * Threads: any. They block on the store, so keep them off an event loop.
 */
#ifndef IDEM_RECORDS_H
#define IDEM_RECORDS_H

#include <idem/map.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The reverse of idem_id_text(), in either letter case. False if `text` is no id. */
IDEM_API bool idem_id_read(idem_digest *id, const char *text);

/* Listing */

typedef enum IDEM_ENUM32 idem_unfinished_state {
    IDEM_UNFINISHED_PENDING = 1,     /* its owner is alive */
    IDEM_UNFINISHED_ABANDONED = 2,   /* its outcome is unknown, and no recovery will find it out */
    IDEM_UNFINISHED_RECOVERABLE = 4, /* it waits for a recovery, or for a retry */
    IDEM_UNFINISHED_PARKED = 8,      /* recovery has given up on it */
} idem_unfinished_state;

/** The states of a record that has no live owner, and so can be resolved or forgotten. */
#define IDEM_UNSETTLED \
    (IDEM_UNFINISHED_ABANDONED | IDEM_UNFINISHED_RECOVERABLE | IDEM_UNFINISHED_PARKED)

/** A name for logs and metrics, such as "parked". The text is static. */
IDEM_API const char *idem_unfinished_state_name(idem_unfinished_state state);

/** An IDEM_LABEL field. A number is in decimal, bytes are in hex, and NULL is "". */
typedef struct idem_label {
    const char *name;
    const char *value;
} idem_label;

/** A record that has no outcome. It is valid during the visitor's call. */
typedef struct idem_unfinished {
    idem_digest id;
    const char *name; /* the stored name of the command, route or event handler */
    idem_unfinished_state state;
    uint32_t attempt;
    uint32_t crashes; /* leases that have lapsed; counted only if the command can be recovered */
    int64_t age_ms;
    int64_t expires_in_ms;
    const idem_label *labels;
    size_t label_count;
    idem_bytes packed_labels; /* the same as a msgpack map; empty with none */
    const char *unreadable;   /* why its labels cannot be given, such as a missing key; or NULL */
} idem_unfinished;

/** Returns false to stop the listing. It may settle the record. */
typedef bool idem_unfinished_visitor(void *context, const idem_unfinished *record);

/** Start with IDEM_LIST_OPTIONS_INIT. A record must pass every filter that is not zero. */
typedef struct idem_list_options {
    uint64_t size;
    uint64_t states; /* idem_unfinished_state values, joined with | */
    const char *name;
    const idem_label *labels;
    size_t label_count;
    uint64_t all_namespaces; /* 1: also records that are known to be of another `name_space` */
} idem_list_options;

#define IDEM_LIST_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_list_options)

/**
 * Visit the store's unfinished records, oldest first. Only a record with labels or a payload says
 * which namespace it is of; the others are listed for every bus. `options` may be NULL.
 *
 * Returns IDEM_ERR_STORE, having visited none, if the store fails or if a filter needs labels that
 * cannot be opened; and IDEM_ERR_ARGUMENT if the store has no `list` method.
 */
IDEM_API idem_status idem_records_list(idem_bus *bus, const idem_list_options *options,
                                       idem_unfinished_visitor *visit, void *context,
                                       idem_error *error);

/**
 * Count the unsettled records and the outbox for idem_bus_metrics() now, and start the histograms.
 * Call it at start-up to make the first scrape whole. It fails as idem_records_list() does.
 */
IDEM_API idem_status idem_records_count(idem_bus *bus, idem_error *error);

/*
 * Settling. Each of these gives an unsettled record the outcome that its retries will get;
 * idem_http_resolve() does so for a route. They return:
 *
 *   IDEM_ERR_NOT_ABANDONED  the record is finished, is not there, or has just been taken over
 *   IDEM_ERR_IN_PROGRESS    its owner is alive, or it has a recoverable step to settle first
 *   IDEM_ERR_ARGUMENT       its retries could not replay this outcome
 *   IDEM_ERR_STORE          the store failed, or the record is sealed with a key that the bus lacks
 */

/** `result` is of the command's result type, or NULL if it has none. The record must be its. */
IDEM_API idem_status idem_record_resolve(idem_bus *bus, const idem_digest *id,
                                         const idem_command *command, const void *result,
                                         idem_error *error);

/** For any command of `map`. `result` is a msgpack map, in which an unknown field is refused. */
IDEM_API idem_status idem_record_resolve_packed(idem_bus *bus, const idem_digest *id,
                                                const idem_map *map, idem_bytes result,
                                                idem_error *error);

/** The event counts as handled. The record must be of the event handler with this id. */
IDEM_API idem_status idem_record_resolve_event(idem_bus *bus, const idem_digest *id,
                                               const char *handler, idem_error *error);

/** As if the handler of the command or event had returned idem_reject(). */
IDEM_API idem_status idem_record_reject(idem_bus *bus, const idem_digest *id, int code,
                                        const char *message, idem_error *error);

/**
 * Delete a record, so that the next retry runs the handler. Having no record is IDEM_OK.
 *
 * Without `force`, a finished record stays (IDEM_ERR_NOT_ABANDONED), and so does a live claim or a
 * record with an unfinished, recoverable step (IDEM_ERR_IN_PROGRESS), or one that cannot be read
 * (IDEM_ERR_STORE). With it, a handler may take effect twice, and a recovery may still run a step.
 */
IDEM_API idem_status idem_record_forget(idem_bus *bus, const idem_digest *id, bool force,
                                        idem_error *error);

#ifdef __cplusplus
}
#endif

#endif
