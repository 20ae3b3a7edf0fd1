/* A connection: its links to a store's primaries, and the requests in flight on them. */
#pragma once

#include "store/redis/routes.h"

struct redis_connection {
    idem_connection base;
    const redis_store *store;
    int epoll_fd; /* -1 until its descriptor is asked for */
    idem_buffer polled;
    idem_error trouble; /* the latest, to explain a timeout by */
    int64_t trouble_ms;
    struct redis_tour *tour; /* the one under way */
    redis_routes routes;
    redis_requests requests;
};

/* The store methods of the same names. */
idem_connection *idem_redis_connect(idem_store *store);
void idem_redis_disconnect(idem_connection *base, bool inherited);
void idem_redis_execute(idem_connection *connection, idem_op *const *ops, size_t count,
                        uint64_t timeout_ms);
void idem_redis_submit(idem_connection *base, idem_op *const *ops, size_t count,
                       uint64_t timeout_ms);
size_t idem_redis_collect(idem_connection *base, idem_op **answered, size_t capacity);
int idem_redis_descriptor(idem_connection *base);
int idem_redis_patience_ms(const idem_connection *base);

/* As idem_redis_execute(), with the operations doing an errand if that is not NULL. */
void idem_redis_run(redis_connection *connection, const redis_errand *errand, idem_op *const *ops,
                    size_t count, uint64_t timeout_ms);

void idem_redis_note_trouble(redis_connection *connection, const idem_error *cause, int64_t now_ms);
