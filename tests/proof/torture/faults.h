/* What is done to the workers, the network and the servers. */
#pragma once

#include "workers.h"

enum { FAULT_KINDS = 12 };

typedef struct nemesis {
    dice dice;
    servers *store;
    workload *load;
    uint64_t answers_between;          /* two faults */
    int64_t stopped_until_ms[WORKERS]; /* 0: the worker is running */
    uint32_t deck[FAULT_KINDS];        /* every kind is dealt before any comes again */
    uint32_t left_in_deck;
    uint64_t inflicted[FAULT_KINDS];
} nemesis;

/* Inflict the next fault, and heal it, unless it stops a worker. False if it had no effect. */
bool inflict_fault(nemesis *self);

/* Let every stopped worker go on. */
void heal_workers(nemesis *self);

void faults_print(const nemesis *self, FILE *out);
