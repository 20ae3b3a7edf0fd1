#include "bus/nesting.h"

#include "base/common.h"
#include "bus/frame.h"

struct idem_attempt *idem_nesting_parent(const idem_bus *bus)
{
    /* A handler may use a handle that it has from an outer one, and is still the parent. */
    struct idem_attempt *const running = idem_thread_frame()->running;
    const struct idem_attempt *ancestor = running;
    while (ancestor && bus->parent && ancestor != bus->parent)
        ancestor = ancestor->parent;
    return ancestor ? running : bus->parent;
}

static bool holds_claim(const struct idem_attempt *ancestor)
{
    return ancestor->keyed && ancestor->running && ancestor->forks == ancestor->bus.engine->forks;
}

const struct idem_attempt *idem_nesting_holder(const struct idem_attempt *attempt)
{
    const struct idem_attempt *ancestor = attempt->parent;
    while (ancestor && !(holds_claim(ancestor) && ancestor->bus.engine == attempt->bus.engine &&
                         idem_digest_equal(&ancestor->state.op.id, &attempt->state.op.id)))
        ancestor = ancestor->parent;
    return ancestor;
}

struct idem_attempt *idem_nesting_transaction(const struct idem_attempt *attempt)
{
    struct idem_attempt *ancestor = attempt->parent;
    while (ancestor && !(holds_claim(ancestor) && ancestor->bus.engine == attempt->bus.engine &&
                         ancestor->level.connection))
        ancestor = ancestor->parent;
    return ancestor;
}

uint64_t idem_nesting_ttl_ms(const struct idem_attempt *attempt)
{
    const struct idem_attempt *ancestor = attempt->parent;
    while (ancestor && !(holds_claim(ancestor) && ancestor->recoverable))
        ancestor = ancestor->parent;
    return ancestor ? ancestor->state.done_ttl_ms + ancestor->bus.engine->options.max_run_ms : 0;
}

idem_ancestors idem_nesting_ancestors(const struct idem_attempt *attempt)
{
    idem_ancestors ancestors = { 0 };
    int64_t depth = 0;
    for (const struct idem_attempt *each = attempt->parent; each; each = each->parent)
        if (holds_claim(each))
            memcpy(ancestors.ids[idem_min(depth++, IDEM_ANCESTORS_MAX - 1)],
                   each->state.op.id.bytes, IDEM_ANCESTOR_SIZE);
    return ancestors;
}

const char *idem_nesting_join(struct idem_attempt *attempt)
{
    idem_state *const state = &attempt->state;
    const bool single_writer = attempt->bus.engine->methods.single_writer;
    struct idem_attempt *const enclosing =
        state->transactional || single_writer ? idem_nesting_transaction(attempt) : NULL;
    if (!enclosing)
        return NULL;

    /* A record in between would outlive a rollback, and replay with this one's writes undone. */
    const struct idem_attempt *nearest = attempt->parent;
    while (!holds_claim(nearest))
        nearest = nearest->parent;
    if (nearest != enclosing || !attempt->owner->methods->run) {
        attempt->level.beside_another = true;
        return single_writer ? "it would wait for that to end; dispatch it outside" : NULL;
    }
    if (!state->transactional && !(attempt->reruns && state->op.take_over))
        return "a rollback would erase its record; mark its handler IDEM_TRANSACTIONAL or "
               "IDEM_RERUN, or dispatch it outside";
    state->transactional = state->joined = true;
    attempt->level.enclosing = enclosing;
    return NULL;
}
