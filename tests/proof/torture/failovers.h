/* Failovers, planned and not, while replicas lag and the workers go on. */
#pragma once

#include "workers.h"

enum { FAILOVER_KINDS = 5 };

typedef struct failover_tally {
    uint64_t kinds[FAILOVER_KINDS];
    uint64_t count;
    int64_t longest_wait_ms; /* from a promotion until every worker was served again */
    int64_t most_sessions;   /* on a PostgreSQL primary */
} failover_tally;

/* Replace one primary, require that service resumes, and bring the old one back as a replica. */
void fail_over(replication *set, workload *load, dice *luck, failover_tally *done);

/* The same on PostgreSQL, where the new primary first has to wait for a standby of its own. */
void fail_over_postgresql(standbys *set, workload *load, dice *luck, failover_tally *done);

void failovers_print(const failover_tally *done, FILE *out);
