/* Carrying open buses across fork(). */
#pragma once

#include <idem/idem.h>

/* False if the fork handlers cannot be installed. */
bool idem_fork_watch(idem_bus *bus);
void idem_fork_unwatch(idem_bus *bus);
