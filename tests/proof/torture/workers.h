/* The processes that dispatch. */
#pragma once

#include "../client/client.h"
#include "servers.h"

enum { LEASE_MS = 400, TIMEOUT_MS = 250, WORKER_CONNECTIONS_MAX = 4 };

/* A key's number, divided by KEY_KINDS, leaves its kind: a medium and two flags. */
enum { KEY_RERUN = 1, KEY_TRANSACTIONAL = 2, KEY_MEDIUM = 4, KEY_KINDS = MEDIA * KEY_MEDIUM };
enum { RETRIES = 64, SPOTLIT = 8 };

/* One worker for each way of dispatching, and a last that blocks with early replies. */
enum { WORKERS = WAY_COUNT + 1 };

/* What the workers share with each other and with their parent. */
typedef struct workload {
    const servers *store;
    history *log;
    bool ignores_tokens;

    atomic_bool stopping;
    _Atomic uint64_t answered; /* dispatches that did not end with IDEM_ERR_STORE */
    _Atomic uint32_t notices[WORKERS][TEST_CLUSTER_PRIMARIES][IDEM_NOTICE_KINDS]; /* by shard */
    idem_error last_errors[WORKERS]; /* of the store; only for a person to read, and may be torn */
    struct {
        _Atomic uint32_t used;
        _Atomic uint32_t retry_count;
        _Atomic uint32_t retries[RETRIES]; /* their callers got no outcome */
        _Atomic uint32_t spotlit[SPOTLIT]; /* they get more than their share of dispatches */
    } keys[KEY_KINDS];
    atomic_int lures[WORKERS]; /* while set, its next handler lingers, so as to be struck */
    pid_t pids[WORKERS];
} workload;

/* Start every worker. A process has one workload at a time. */
workload *workload_start(const servers *store, history *log, bool ignores_tokens, dice *luck);
void workload_free(workload *load);

/* SIGKILL a worker, and start another in its place. */
void workload_replace(workload *load, uint32_t worker, dice *luck);

/* Have every worker close its bus and exit. */
void workload_stop(workload *load);

uint32_t workload_new_key(workload *load, uint32_t kind);

/* After workload_stop(): dispatch each key until it has a final answer. */
void workload_audit(void);
