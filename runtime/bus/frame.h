/* What the calling thread is in the middle of, and how that ends if the thread never comes back. */
#pragma once

#include <idem/idem.h>

struct idem_attempt;

typedef enum idem_holding {
    IDEM_NOT_HELD,
    IDEM_HELD_NO_MORE,  /* ask the store again */
    IDEM_HELD_FOR_GOOD, /* by a run that cannot end while this thread waits */
} idem_holding;

/* Something that holds claims, and that only this thread moves along. */
typedef struct idem_claimant {
    idem_holding (*yield)(struct idem_claimant *claimant, const struct idem_attempt *waiting);
    struct idem_claimant *outer;
    struct idem_frame *_Atomic frame; /* of that thread */
} idem_claimant;

typedef struct idem_frame {
    struct idem_attempt *running; /* the parent of a dispatch that names none */
    idem_claimant *claimants;
} idem_frame;

idem_frame *idem_thread_frame(void);

/*
 * Call `work`, and then put the thread's frame back. If an exception, longjmp(), pthread_exit() or
 * cancellation leaves it, call `unwound` on the way. That must not need the stack that `work` used.
 */
void idem_guard(void (*work)(void *), void (*unwound)(void *), void *argument);

/* The `unwound` for a thread of idem's own, whose work could then only hang: it stops the process.
 */
void idem_own_thread_unwound(void *argument);
