/* What an idem_http is made of. */
#pragma once

#include "base/arena.h"
#include "http/router.h"

struct idem_http {
    idem_http_options options; /* with the defaults filled in, pointing into `memory` */
    idem_bus *bus;
    idem_router router;
    idem_arena memory;
};

/* Give a number option its default, or refuse it. */
static inline bool idem_bound_option(const char *name, uint64_t *value, uint64_t preset,
                                     uint64_t max, idem_error *error)
{
    if (*value == 0)
        *value = preset;
    if (*value > max)
        idem_error_set(error, IDEM_ERR_ARGUMENT, "%s is %lld; it must be from 0 to %lld", name,
                       (long long)*value, (long long)max);
    return *value <= max;
}
