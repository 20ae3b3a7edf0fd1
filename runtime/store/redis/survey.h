/* When to ask a Sentinel or a cluster's node where the primaries are, and whom to ask. */
#pragma once

#include "store/redis/routes.h"

/* Start, carry on or end a survey. Returns whether one has just failed with every guide. */
bool idem_redis_survey_tend(redis_routes *routes, const redis_request *oldest, int64_t now_ms);

/* When that is next due, if the guide says nothing. `oldest` is the oldest open request. */
int64_t idem_redis_survey_due_ms(const redis_routes *routes, const redis_request *oldest);

/* Requests are not routed before this time, so that the Sentinel can answer first. */
int64_t idem_redis_survey_hold_ms(const redis_routes *routes);
