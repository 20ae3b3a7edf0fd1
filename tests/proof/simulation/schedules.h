/* The kinds of schedule. Each plays out in a world that has just been started. */
#pragma once

#include "../payouts/books.h"

/* Callers and keepers that step the state machine directly. */
void play_states(void);

/* Whole buses, with their threads, loops and keepers. */
void play_drivers(void);

/* Buses that recover payouts. It audits its own books, and returns whether they are right. */
bool play_recovery(payout_tally *seen);
