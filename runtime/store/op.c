/* The rules of the record protocol, for every store that can read, decide and write under a lock.
 */
#include "base/arena.h"
#include "base/common.h"
#include "base/error.h"
#include "store/details.h"

#include <idem/store.h>

#include <string.h>

bool idem_record_is_abandoned(const idem_record *record, int64_t now_ms)
{
    return record->state == IDEM_RECORD_ABANDONED ||
           (record->state == IDEM_RECORD_PENDING && record->lease_until_ms <= now_ms);
}

bool idem_record_is_recoverable(const idem_record *record)
{
    return idem_details_head_of(record).recoverable;
}

bool idem_record_is_parked(const idem_record *record, int64_t now_ms)
{
    const idem_details_head head = idem_details_head_of(record);
    return head.recoverable && idem_record_is_abandoned(record, now_ms) &&
           (head.crashes + (record->state == IDEM_RECORD_PENDING) >= head.max_crashes ||
            now_ms - record->claimed_at_ms > (int64_t)head.ttl_ms);
}

void idem_op_fail(idem_op *op, idem_verdict verdict, const char *format, ...)
{
    op->verdict = verdict;
    va_list arguments;
    va_start(arguments, format);
    idem_error_vset(op->error, IDEM_ERR_STORE, format, arguments);
    va_end(arguments);
}

static bool check_readable(idem_op *op, const idem_record *record)
{
    if (record->format != IDEM_RECORD_FORMAT)
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                     "the record has format %u, and this version of idem reads format %d",
                     (unsigned)record->format, IDEM_RECORD_FORMAT);
    else if (record->state < IDEM_RECORD_PENDING || record->state > IDEM_RECORD_DONE ||
             record->attempt == 0)
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "the record is corrupt");
    else
        return true;
    return false;
}

static unsigned char *copy_bytes(idem_op *op, idem_bytes *bytes)
{
    unsigned char *const copy =
        (unsigned char *)idem_arena_copy(op->memory, bytes->data, bytes->size);
    bytes->data = copy;
    return copy;
}

/* Give the operation its own copy of what its record points to. */
static bool keep_record(idem_op *op)
{
    idem_record *const record = &op->record;
    if (record->state == IDEM_RECORD_DONE) {
        record->name = "";
        return copy_bytes(op, &record->outcome) != NULL;
    }
    if (record->outcome.size > 0 && !copy_bytes(op, &record->outcome))
        return false;
    if (record->name && record->name != op->name)
        record->name = idem_arena_copy(op->memory, record->name, strlen(record->name));
    else if (!record->name)
        record->name = "";
    return record->name != NULL;
}

void idem_op_answer(idem_op *op, idem_verdict verdict, const idem_record *record, int64_t now_ms)
{
    op->verdict = verdict;
    op->now_ms = now_ms;
    if (!record || !check_readable(op, record))
        return;
    op->record = *record;
    if (!keep_record(op)) {
        op->verdict =
            verdict == IDEM_VERDICT_GRANTED ? IDEM_VERDICT_UNKNOWN : IDEM_VERDICT_NOT_APPLIED;
        idem_error_no_memory(op->error);
    }
}

static idem_change say(idem_op *op, idem_verdict verdict, idem_change change)
{
    op->verdict = verdict;
    return change;
}

static idem_change show(idem_op *op, const idem_record *found)
{
    idem_op_answer(op, found->state == IDEM_RECORD_DONE ? IDEM_VERDICT_DONE : IDEM_VERDICT_PENDING,
                   found, op->now_ms);
    return IDEM_CHANGE_NONE;
}

/* Write the operation's own record in `state`, carrying on the attempt in `own` if there is one. */
static idem_change write_as(idem_op *op, idem_record_state state, const idem_record *own,
                            idem_record *next)
{
    const bool done = state == IDEM_RECORD_DONE;
    const int64_t lease_until_ms =
        op->now_ms + (state == IDEM_RECORD_PENDING ? (int64_t)op->lease_ms : 0);
    *next = (idem_record){
        .format = IDEM_RECORD_FORMAT,
        .state = state,
        .attempt = own ? own->attempt : op->attempt,
        .owner = op->owner,
        .fingerprint = op->fingerprint,
        .expires_at_ms = lease_until_ms + (int64_t)op->ttl_ms,
        .claimed_at_ms = own ? own->claimed_at_ms : op->now_ms,
        .lease_until_ms = lease_until_ms,
        .name = done ? "" : op->name,
        .outcome = op->outcome,
    };
    return say(op, IDEM_VERDICT_GRANTED, IDEM_CHANGE_WRITE);
}

/* Have `next`, which is to be written, go on with the details and so the age of `found`. */
static idem_change keep_details(idem_op *op, const idem_record *found, idem_record *next)
{
    if (!found || found->outcome.size == 0)
        return IDEM_CHANGE_WRITE;
    next->claimed_at_ms = found->claimed_at_ms;
    next->outcome = found->outcome;
    unsigned char *const details = copy_bytes(op, &next->outcome);
    if (!details) {
        idem_error_no_memory(op->error);
        return say(op, IDEM_VERDICT_NOT_APPLIED, IDEM_CHANGE_NONE);
    }
    /* Before the run, or a payload that crashes would kill each process in turn for ever. */
    idem_details_head head = idem_details_head_of(found);
    if (op->kind == IDEM_OP_CLAIM && head.recoverable && found->state == IDEM_RECORD_PENDING) {
        head.crashes = (uint8_t)idem_min(head.crashes + 1, UINT8_MAX);
        idem_details_head_write(details, &head);
    }
    return IDEM_CHANGE_WRITE;
}

static bool may_take_over(const idem_op *op, const idem_record *found)
{
    return op->take_over && idem_record_is_abandoned(found, op->now_ms) &&
           idem_digest_equal(&found->fingerprint, &op->fingerprint) &&
           (!op->resumes || op->attempt == found->attempt) &&
           (op->force || !idem_record_is_parked(found, op->now_ms));
}

static idem_change claim(idem_op *op, const idem_record *found, idem_record *next)
{
    if (found && found->owner == op->owner) {
        const bool resent = found->state == IDEM_RECORD_PENDING;
        if (resent)
            idem_op_answer(op, IDEM_VERDICT_GRANTED, found, op->now_ms);
        return resent ? IDEM_CHANGE_NONE : show(op, found);
    }
    if (found && !may_take_over(op, found))
        return show(op, found);
    if (!found && op->resumes)
        return say(op, IDEM_VERDICT_NO_RECORD, IDEM_CHANGE_NONE);

    write_as(op, IDEM_RECORD_PENDING, NULL, next);
    const idem_change change = keep_details(op, found, next);
    next->attempt = found ? found->attempt + (found->attempt < UINT32_MAX) : 1;
    op->record = *next;
    return change;
}

static idem_change forget(idem_op *op, const idem_record *found)
{
    const bool live =
        found->state == IDEM_RECORD_PENDING && !idem_record_is_abandoned(found, op->now_ms);
    const bool spared = op->spares_done && found->state == IDEM_RECORD_DONE;
    return live || spared ? show(op, found) : say(op, IDEM_VERDICT_GRANTED, IDEM_CHANGE_DELETE);
}

/* Complete, release, abandon or renew a record that exists. */
static idem_change update(idem_op *op, const idem_record *found, idem_record *next)
{
    if (found->owner != op->owner)
        return say(op, IDEM_VERDICT_NOT_OWNER, IDEM_CHANGE_NONE);
    if (found->state == IDEM_RECORD_DONE)
        return say(op, op->kind == IDEM_OP_COMPLETE ? IDEM_VERDICT_GRANTED : IDEM_VERDICT_NOT_OWNER,
                   IDEM_CHANGE_NONE);
    if (op->kind == IDEM_OP_COMPLETE)
        return write_as(op, IDEM_RECORD_DONE, found, next);
    if (op->kind == IDEM_OP_RELEASE && found->attempt == 1)
        return say(op, IDEM_VERDICT_GRANTED, IDEM_CHANGE_DELETE);
    if (found->state == IDEM_RECORD_ABANDONED)
        return say(op, op->kind == IDEM_OP_RENEW ? IDEM_VERDICT_NOT_OWNER : IDEM_VERDICT_GRANTED,
                   IDEM_CHANGE_NONE);
    write_as(op, op->kind == IDEM_OP_RENEW ? IDEM_RECORD_PENDING : IDEM_RECORD_ABANDONED, found,
             next);
    return keep_details(op, found, next);
}

idem_change idem_op_decide(idem_op *op, const idem_record *found, int64_t now_ms, idem_record *next)
{
    op->now_ms = now_ms;
    if (found && found->expires_at_ms <= now_ms)
        found = NULL;
    /* The attempt counts because a late copy of an old claim can take over under its old token. */
    if (found && op->kind == IDEM_OP_FORGET && op->owner != 0 &&
        (op->owner != found->owner || op->attempt != found->attempt))
        return say(op, IDEM_VERDICT_NOT_OWNER, IDEM_CHANGE_NONE);
    if (found && op->kind == IDEM_OP_FORGET && op->force)
        return say(op, IDEM_VERDICT_GRANTED, IDEM_CHANGE_DELETE);
    if (found && !check_readable(op, found))
        return IDEM_CHANGE_NONE;

    if (op->kind == IDEM_OP_CLAIM)
        return claim(op, found, next);
    if (!found && op->kind == IDEM_OP_COMPLETE)
        return write_as(op, IDEM_RECORD_DONE, NULL, next);
    if (!found && op->kind == IDEM_OP_ABANDON)
        return write_as(op, IDEM_RECORD_ABANDONED, NULL, next);
    if (!found)
        return say(op, IDEM_VERDICT_NO_RECORD, IDEM_CHANGE_NONE);
    if (op->kind == IDEM_OP_PEEK)
        return show(op, found);
    return op->kind == IDEM_OP_FORGET ? forget(op, found) : update(op, found, next);
}
