/* Which server has a key: the URL's, the one that a Sentinel names, or its slot's in a cluster. */
#pragma once

#include "store/redis/request.h"

/* It must not move. */
typedef struct redis_routes {
    redis_link **links;
    size_t link_count;
    uint16_t *slots;  /* in a cluster, the index of each slot's link */
    uint16_t primary; /* otherwise, the index of the one link in use */
    bool known;

    /* A survey asks one guide after another, until one says where the primaries are. */
    redis_link guide;
    redis_addresses guides;
    size_t guide_index;
    size_t guides_tried;
    bool surveying, asked, answered, changed;
    bool suspect;             /* a server has failed or redirected since the last survey began */
    bool on_suspicion;        /* that is why this survey began */
    int64_t began_ms;         /* this survey or the last */
    int64_t ended_ms;         /* the last */
    int64_t surveyed_ms;      /* when the last that has ended began */
    int64_t guide_due_ms;     /* when this guide's time is up */
    int64_t failing_since_ms; /* 0 unless the last survey failed */
    idem_error failure;
    bool refused;
} redis_routes;

bool idem_redis_routes_init(redis_routes *routes, const redis_store *store,
                            redis_connection *connection);
void idem_redis_routes_free(redis_routes *routes, bool inherited);

/* Only when the routes are known. */
static inline redis_link *idem_redis_routes_link(const redis_routes *routes, unsigned slot)
{
    return routes->links[routes->slots ? routes->slots[slot] : routes->primary];
}

/* The link that a MOVED or ASK error from `from` names; NULL if it names none. */
redis_link *idem_redis_routes_follow(redis_routes *routes, const redis_link *from,
                                     const char *error, unsigned slot, bool for_good);

/* The question for a guide, and the handler of its answer, which sets `answered` and `changed`. */
void idem_redis_routes_ask(redis_routes *routes);
redis_reply_handler idem_redis_routes_learn;
