/* Carrying open buses across fork(). */
#pragma once

#include "bus/engine.h"

/* False if the fork handlers cannot be installed. */
bool idem_fork_watch(idem_engine *engine);
void idem_fork_unwatch(idem_engine *engine);
