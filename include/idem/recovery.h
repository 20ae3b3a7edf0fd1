/*
 * Finishing what a crash has interrupted, with no client's retry.
 *
 * A command with an IDEM_RECOVERY function or an IDEM_DURABLE handler keeps its payload in its
 * record until it is done. A recovery finds such records whose owner is gone, and goes on with
 * them.
 */
#ifndef IDEM_RECOVERY_H
#define IDEM_RECOVERY_H

#include <idem/map.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idem_recovery idem_recovery;

/** Start with IDEM_RECOVERY_OPTIONS_INIT. Zero means the default. */
typedef struct idem_recovery_options {
    uint64_t size;
    uint64_t threads;        /* how many commands it recovers at once; 0: 32 */
    uint64_t poll_ms;        /* how often it looks for them; 0: every second */
    uint64_t backoff_ms;     /* the pause after an unknown outcome, which doubles; 0: 1 second */
    uint64_t max_backoff_ms; /* 0: 1 minute, or `backoff_ms` if that is longer */
} idem_recovery_options;

#define IDEM_RECOVERY_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_recovery_options)

/**
 * Recover the commands of `map` in the bus's namespace, from now on. Any number of processes may
 * do so on one store. Returns IDEM_ERR_ARGUMENT if the store cannot find such records, or if the
 * map has no command that can be recovered.
 *
 * Ownership: close `*recovery` before its bus; it is NULL after any failure. `map` must last until
 * then. `options` and `error` may be NULL.
 * Threads: middleware, handlers and recovery functions run on threads of its own, several at once.
 * A forked child opens its own, and leaves its parent's alone.
 */
IDEM_API idem_status idem_recovery_open(idem_recovery **recovery, idem_bus *bus,
                                        const idem_map *map, const idem_recovery_options *options,
                                        idem_error *error);

/** Wait for the commands that it is running, and free `recovery`, which may be NULL. */
IDEM_API void idem_recovery_close(idem_recovery *recovery);

/**
 * Whether a recovery started this call, or one that it is nested in. No client is waiting for it,
 * middleware has authorised it before, and its IDEM_IGNORE fields are zero.
 */
IDEM_API bool idem_call_is_recovered(const idem_call *call);

#ifdef __cplusplus
}
#endif

#endif
