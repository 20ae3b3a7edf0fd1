/*
 * Holding requests until the replicas have all that the primary had when they came.
 *
 * WAIT alone will not do. It blocks its connection, covers only that connection's writes, and
 * counts any replica, whether or not it could be promoted. So a second connection notes the
 * primary's offset, uses WAIT to have the replicas report, and then compares their offsets.
 */
#pragma once

#include "store/redis/client/node.h"

/* Whether the node has replicas to wait for, or may have soon. */
bool idem_redis_barrier_is_needed(const redis_node *node);

/* For a request that has just had a reply from the node. */
void idem_redis_barrier_enter(redis_node *node, redis_request *request, int64_t leaves_ms);

redis_reply_handler idem_redis_barrier_read;
void idem_redis_barrier_process(redis_node *node, int64_t now_ms);
int64_t idem_redis_barrier_due_ms(const redis_node *node);

/* Say why it has kept a request waiting for too long. */
void idem_redis_barrier_explain(const redis_node *node, idem_error *error);
