/*
 * The conformance suite: checks that a store keeps the rules in <idem/store.h>.
 *
 * It needs no test framework and prints nothing. It works on fresh random ids and deletes
 * what it wrote, so the store may hold other records. It runs on the store's real clock.
 */
#ifndef IDEM_CONFORMANCE_H
#define IDEM_CONFORMANCE_H

#include <idem/store.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum IDEM_ENUM32 idem_case_result {
    IDEM_CASE_PASSED,
    IDEM_CASE_FAILED,
    IDEM_CASE_SKIPPED, /* it is about an optional group of methods that the store lacks */
} idem_case_result;

/** How one case went. It is valid during the visitor's call. */
typedef struct idem_case_report {
    const char *name; /* such as "race/one_claim_wins" */
    idem_case_result result;
    const char *cause; /* of a failure; otherwise "" */
} idem_case_report;

typedef void idem_case_visitor(void *context, const idem_case_report *report);

/** Start with IDEM_CONFORMANCE_OPTIONS_INIT. Zero means the default. */
typedef struct idem_conformance_options {
    uint64_t size;
    idem_case_visitor *visitor; /* told of each case as it ends, on the caller's thread */
    void *context;              /* for `visitor` */
    const char *only;           /* run the cases whose names start with this; NULL: all */
} idem_conformance_options;

#define IDEM_CONFORMANCE_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_conformance_options)

/**
 * Run the cases on `store`, carrying on after a failure.
 *
 * Returns IDEM_ERR_STORE, with the first failure's name and cause, if any case failed, and
 * IDEM_ERR_ARGUMENT if the table of methods is incomplete or `only` matches no case.
 *
 * Ownership: the store stays the caller's, and must not belong to a bus. `options` and
 * `error` may be NULL.
 * Threads: some cases start threads. One forks, if the store has `connect` or `forking`.
 */
IDEM_API idem_status idem_conformance_run(idem_store *store,
                                          const idem_conformance_options *options,
                                          idem_error *error);

#ifdef __cplusplus
}
#endif

#endif
