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
