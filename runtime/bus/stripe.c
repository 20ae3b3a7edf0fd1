#include "bus/stripe.h"

#include <stdatomic.h>

size_t idem_stripe(void)
{
    static atomic_size_t threads_seen;
    static _Thread_local size_t thread_number;
    if (thread_number == 0)
        thread_number = ++threads_seen;
    return thread_number % IDEM_STRIPE_COUNT;
}
