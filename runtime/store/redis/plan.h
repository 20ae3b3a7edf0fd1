/*
 * Turning an operation into conditional writes, and its replies into an answer.
 *
 * The rules are idem_op_decide()'s, so Redis needs only compare-and-swap. An operation guesses what
 * is stored, and asks for the change that the rules give, on condition that the guess is right.
 * If it is not, the server sends what it has, and the operation plans again from that. Claims,
 * completions and releases nearly always guess right, and take one round trip.
 *
 * Where there are replicas, an answer waits until they have what it rests on. An outcome is written
 * as unconfirmed, and confirmed after that wait, so only a replay that finds it so must wait too.
 */
#pragma once

#include "store/redis/operation.h"

extern const redis_request_methods idem_redis_operation_methods;
