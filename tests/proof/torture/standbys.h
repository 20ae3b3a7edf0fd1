/* A PostgreSQL primary and its standby, on two of three ports that take turns. */
#pragma once

#include "relay.h"
#include "support/postgresql/cluster.h"

enum { STANDBY_SLOTS = 3 };

typedef struct standbys {
    test_postgresql nodes[STANDBY_SLOTS]; /* the standby is the one after the primary */
    unsigned primary;
    relay *relay; /* through which the standby follows */
    char url[192];
} standbys;

void standbys_start(standbys *set, bool synchronous);
void standbys_stop(standbys *set);

/* Cut the standby off, with what is on its way to it, and make it the primary. */
void standbys_promote(standbys *set);

/* Give the primary a new standby. */
void standbys_add(standbys *set);

/* The clients' sessions on the primary. */
long long standbys_count_sessions(const standbys *set);
