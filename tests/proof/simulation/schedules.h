/* The two kinds of schedule. Each plays out in a world that has just been started. */
#pragma once

/* Callers and keepers that step the state machine directly. */
void play_states(void);

/* Whole buses, with their threads, loops and keepers. */
void play_drivers(void);
