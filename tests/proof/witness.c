#include "witness.h"

#include "support/process.h"

#include <sched.h>
#include <string.h>

enum { FENCE_OWNER = 1 }; /* see docs/internals/records.md */
enum { GRANTS_MAX = 1024, NAMES = 1 << 21, KEY_BITS = 24, KEY_MASK = (1 << KEY_BITS) - 1 };

typedef struct grant {
    uint32_t event;
    uint32_t key;
    uint32_t attempt;
    bool used;
    uint64_t owner;
    const void *via;
} grant;

static history *witnessed;
static _Atomic uint64_t names[NAMES]; /* open addressing; some bits of the id, and then its key */
static grant grants[GRANTS_MAX];      /* oldest first */
static size_t grant_count;

/* Not a mutex, at which the simulation would switch threads between a claim and its handler. */
static atomic_flag busy = ATOMIC_FLAG_INIT;

static void lock(void)
{
    while (atomic_flag_test_and_set(&busy))
        sched_yield();
}

void witness_start(history *log)
{
    witnessed = log;
    grant_count = 0;
}

/* The slot with this id's `tag`, or the free one where it belongs. */
static _Atomic uint64_t *find_name(const idem_digest *id, uint64_t *tag)
{
    uint64_t halves[2];
    memcpy(halves, id, sizeof halves);
    *tag = (halves[0] << KEY_BITS) | UINT64_C(1) << 63;
    for (uint64_t slot = halves[1];; slot++) {
        const uint64_t found = names[slot % NAMES];
        if (!found || (found & ~(uint64_t)KEY_MASK) == *tag)
            return &names[slot % NAMES];
    }
}

void witness_name(const idem_digest *id, uint32_t key)
{
    if (!witnessed)
        return;
    REQUIRE(key <= KEY_MASK);
    uint64_t tag;
    lock();
    _Atomic uint64_t *const slot = find_name(id, &tag);
    *slot = tag | key;
    atomic_flag_clear(&busy);
}

uint32_t witness_key(const idem_digest *id)
{
    if (!witnessed)
        return 0;
    uint64_t tag;
    const uint64_t found = *find_name(id, &tag);
    REQUIRE(found);
    return found & KEY_MASK;
}

static void remove_grant(size_t index)
{
    memmove(&grants[index], &grants[index + 1], (--grant_count - index) * sizeof *grants);
}

uint32_t witness_grant(const idem_op *claim, const void *via, int64_t made_ms)
{
    if (claim->owner == FENCE_OWNER)
        return 0;
    const uint32_t key = witness_key(&claim->id);
    const uint32_t number = history_add(
        witnessed, (event){ .kind = EVENT_CLAIM, .key = key, .grant = { claim->owner, made_ms } });
    lock();
    /* A claim that is lost before its handler starts is never ended. */
    if (grant_count == GRANTS_MAX)
        remove_grant(0);
    grants[grant_count++] = (grant){ number, key, claim->record.attempt, false, claim->owner, via };
    atomic_flag_clear(&busy);
    return number;
}

uint32_t witness_use(uint32_t key, uint32_t attempt, const void *via)
{
    uint32_t number = 0;
    lock();
    for (size_t i = grant_count; !number && i-- > 0;) {
        grant *const each = &grants[i];
        if (!each->used && each->key == key && each->attempt == attempt && each->via == via) {
            each->used = true;
            number = each->event;
        }
    }
    atomic_flag_clear(&busy);
    return number;
}

uint32_t witness_send(const idem_op *op)
{
    if (op->kind != IDEM_OP_COMPLETE && op->kind != IDEM_OP_RELEASE && op->kind != IDEM_OP_ABANDON)
        return 0;
    if (!*op->name) /* a consumer's crash mark, which follows no claim */
        return 0;
    const uint32_t key = witness_key(&op->id);
    uint32_t number = 0;
    lock();
    for (size_t i = grant_count; i-- > 0;) {
        if (grants[i].owner == op->owner && grants[i].key == key) {
            number = number ? number : grants[i].event;
            remove_grant(i);
        }
    }
    atomic_flag_clear(&busy);
    return number;
}

void witness_end(const idem_op *op, uint32_t claim)
{
    if (claim && op->verdict == IDEM_VERDICT_GRANTED)
        history_add(witnessed, (event){ .kind = EVENT_END, .claim = claim });
}

void witness_notice(void *context, const idem_notice *notice)
{
    (void)context;
    if (notice->kind == IDEM_NOTICE_RECORDED)
        history_add(witnessed, (event){ .kind = EVENT_NOTICE, .key = witness_key(&notice->id) });
}
