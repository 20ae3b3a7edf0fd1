/*
 * Turning an operation into conditional writes.
 *
 * The rules are idem_op_decide()'s, so Redis needs only compare-and-swap. A request guesses what
 * is stored, and asks for the change that the rules give, on condition that the guess is right.
 * If it is not, the server sends what it has, and the request plans again from that. Claims,
 * completions and releases nearly always guess right, and take one round trip.
 */
#pragma once

#include "store/redis/request.h"

/* Plan the first step, or start over after a fault. */
void idem_redis_plan_start(redis_request *request);

void idem_redis_plan_read(redis_request *request);

/* A key as the server saw it. */
typedef struct redis_sighting {
    idem_bytes value; /* no data: the key is absent, or not a string */
    int64_t left_ms;  /* its PTTL */
    int64_t now_ms;
} redis_sighting;

/* These return whether there is another step. If not, the operation has its answer. */
bool idem_redis_plan_seen(redis_request *request, const redis_link *link,
                          const redis_sighting *sighting);
bool idem_redis_plan_applied(redis_request *request, const redis_link *link);
