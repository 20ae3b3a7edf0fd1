/* Answering or resending requests as their replies come in. */
#pragma once

#include "store/redis/request.h"

redis_reply_handler idem_redis_take_reply;

/* The link will not take this claim. A duplicate's is still answered, by reading the record. */
void idem_redis_turn_down_claim(redis_link *link, redis_request *request, const char *cause);
