/* A wrapper around a real store's methods, which witnesses the claims that it grants. */
#pragma once

#include "../history.h"

/*
 * Call it before the first dispatch; a process has one tapped bus at a time. `ignores_tokens` is
 * sabotage: whoever ends or renews a claim is then given the token of the record's real owner.
 */
void tap_bus(idem_bus *bus, history *log, bool ignores_tokens);
