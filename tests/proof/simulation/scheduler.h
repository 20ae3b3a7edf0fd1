/*
 * Real threads that run one at a time, in an order and on a clock that the world's dice decide.
 *
 * The linker sends the library's calls for time, randomness, threads and waiting here, so the
 * code under test is the code that ships. meson.build lists them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Threads that pause and crash together. */
typedef struct process {
    int64_t paused_until_ms;
    bool crashed; /* its threads go on, so as to free their memory, but never reach the store */
} process;

/* Run `first` as the only thread of a new schedule. It must join every thread that it starts. */
void scheduler_run(void (*first)(void));

/* Put the calling thread, and those that it starts, into a process. */
void scheduler_enter(process *joined);
