/* The first exchange on a link: log in, and learn what the server is and whether it is safe. */
#pragma once

#include "store/redis/wire.h"

typedef struct redis_facts {
    bool set_nx_get;
    bool set_ifeq;
    bool waitaof;
    idem_error hazard; /* if its code is set, why no claim may be made here */
} redis_facts;

typedef struct redis_greeting {
    unsigned question; /* whose answer comes next */
    redis_facts learned;
    int64_t repeat_at_ms;
} redis_greeting;

/* Write the greeting's commands. Returns whether any reply is due. */
bool idem_redis_greeting_write(redis_link *link);

/*
 * Settings can be changed on a running server, so its questions are asked again now and then, and
 * whenever they are keeping claims out. Returns whether it wrote them.
 */
bool idem_redis_greeting_repeat(redis_link *link, int64_t now_ms);

/* Take the next reply, failing the link if it must. Returns whether more are due. */
bool idem_redis_greeting_read(redis_link *link, const redisReply *reply);

/* Whether a server that gave this INFO may evict records, or does not say. */
bool idem_redis_may_evict(const char *info);

bool idem_redis_has_waitaof(const char *info);

/* Given the reply to the command below: whether the server syncs each write before answering. */
bool idem_redis_always_syncs(const redisReply *settings);
extern const char *const idem_redis_sync_settings[];
