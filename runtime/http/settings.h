/* What an idem_http is made of. */
#pragma once

#include "base/arena.h"
#include "http/router.h"

#include <pthread.h>

struct idem_http {
    idem_http_options options; /* with the defaults filled in, pointing into `memory` */
    idem_bus *bus;
    idem_router router;
    idem_arena memory;
    pthread_mutex_t large_body; /* held while one is fingerprinted, which takes much memory */
};
