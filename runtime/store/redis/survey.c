#include "store/redis/survey.h"

enum {
    /*
     * Nothing tells a Sentinel's old primary, or its clients, that it has been replaced, so what
     * the Sentinel said is trusted only this long. A cluster is asked when a request is this old.
     */
    TRUST_MS = 250,
    HOLD_MS = 50,
    PAUSE_MS = 100, /* between surveys while something is wrong */
};

int64_t idem_redis_survey_due_ms(const redis_routes *routes, const redis_request *oldest)
{
    if (routes->guide.store->config.topology == REDIS_SINGLE)
        return INT64_MAX;
    if (routes->surveying)
        return routes->guide_due_ms;
    if (!oldest)
        return INT64_MAX;
    if (routes->ended_ms == 0)
        return 0;
    if (!routes->known || routes->suspect)
        return routes->ended_ms + PAUSE_MS;
    const bool from_request = routes->slots && oldest->admitted_ms > routes->ended_ms;
    return (from_request ? oldest->admitted_ms : routes->ended_ms) + TRUST_MS;
}

int64_t idem_redis_survey_hold_ms(const redis_routes *routes)
{
    const bool holds = routes->surveying && !routes->slots && routes->failing_since_ms == 0;
    return holds ? routes->began_ms + HOLD_MS : 0;
}

static void turn_to_guide(redis_routes *routes, int64_t now_ms)
{
    redis_link *const guide = &routes->guide;
    routes->guide_index %= routes->guides.count;
    const redis_address *const address = &routes->guides.items[routes->guide_index];
    if (!idem_redis_address_equal(&guide->address, address)) {
        idem_redis_link_reset(guide, false);
        guide->address = *address;
        guide->guides = true;
    }
    /* A guide that is frozen must leave time for the others. */
    const int64_t timeout_ms = (int64_t)guide->store->settings.timeout_ms;
    routes->guide_due_ms = now_ms + (routes->guides.count > 1 ? timeout_ms / 3 + 1 : timeout_ms);
    routes->asked = false;
    if (guide->state == REDIS_LINK_CLOSED)
        idem_redis_link_dial(guide, now_ms);
}

static void begin(redis_routes *routes, int64_t now_ms)
{
    routes->surveying = true;
    routes->on_suspicion = routes->suspect;
    routes->suspect = routes->refused = false;
    routes->guides_tried = 0;
    routes->began_ms = now_ms;
    turn_to_guide(routes, now_ms);
}

static void end(redis_routes *routes, int64_t now_ms)
{
    routes->surveying = routes->asked = routes->answered = false;
    routes->surveyed_ms = routes->began_ms;
    routes->ended_ms = now_ms;
}

static void succeed(redis_routes *routes, int64_t now_ms)
{
    redis_link *const guide = &routes->guide;
    if (routes->guide_index < guide->store->guides.count)
        *guide->store->good_guide = routes->guide_index;
    /* A guide that sees nothing wrong may itself be cut off from the others. */
    if (routes->on_suspicion && !routes->changed)
        routes->guide_index++;
    if (routes->slots)
        idem_redis_link_close(guide, now_ms);
    routes->failing_since_ms = 0;
    routes->changed = false;
    end(routes, now_ms);
}

/* Returns false if no guide is left to try. */
static bool try_another(redis_routes *routes, int64_t now_ms)
{
    redis_link *const guide = &routes->guide;
    /* A connection that was kept since an earlier survey may just have been closed as idle. */
    const bool was_kept = guide->dialed_ms < routes->began_ms && now_ms < routes->guide_due_ms;
    if (!was_kept) {
        /* Of several failures, a refusal says most. */
        if (!routes->refused)
            routes->failure = guide->cause;
        routes->refused |= guide->refused;
        routes->guide_index++;
        routes->guides_tried++;
    }
    idem_redis_link_close(guide, now_ms);
    if (routes->guides_tried < routes->guides.count) {
        turn_to_guide(routes, now_ms);
        return true;
    }
    if (routes->failing_since_ms == 0)
        routes->failing_since_ms = now_ms;
    end(routes, now_ms);
    return false;
}

bool idem_redis_survey_tend(redis_routes *routes, const redis_request *oldest, int64_t now_ms)
{
    redis_link *const guide = &routes->guide;
    if (routes->answered)
        succeed(routes, now_ms);
    if (!routes->surveying && guide->state == REDIS_LINK_BROKEN)
        idem_redis_link_close(guide, now_ms);
    if (!routes->surveying && now_ms >= idem_redis_survey_due_ms(routes, oldest))
        begin(routes, now_ms);

    while (routes->surveying) {
        if (now_ms >= routes->guide_due_ms)
            idem_redis_link_time_out(guide);
        else if (idem_redis_link_is_dialing(guide) && now_ms >= guide->due_ms)
            idem_redis_link_overdue(guide, now_ms);
        if (guide->state == REDIS_LINK_READY && !routes->asked) {
            routes->asked = true;
            idem_redis_routes_ask(routes);
            idem_redis_link_flush(guide);
        }
        if (guide->state != REDIS_LINK_BROKEN)
            break;
        if (!try_another(routes, now_ms))
            return true;
    }
    return false;
}
