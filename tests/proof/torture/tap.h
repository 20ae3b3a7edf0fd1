/* A wrapper around a real store, which shows the witness what passes through it. */
#pragma once

#include <idem/store.h>

/*
 * Open a bus on `store`; a process has one at a time. `ignores_tokens` is sabotage:
 * whoever ends or renews a claim is then given the token of the record's real owner.
 */
idem_bus *tap_open_bus(idem_store *store, const idem_bus_options *options, bool ignores_tokens);
