/* The rules of the record protocol, for every store that can read, decide and write under a lock.
 */
#include "base/arena.h"
#include "base/common.h"
#include "base/error.h"

#include <idem/store.h>

#include <string.h>

bool idem_record_is_abandoned(const idem_record *record, int64_t now_ms)
{
    return record->state == IDEM_RECORD_ABANDONED ||
           (record->state == IDEM_RECORD_PENDING && record->lease_until_ms <= now_ms);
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

/* Give the operation its own copy of what its record points to. */
static bool keep_record(idem_op *op)
{
    idem_record *const record = &op->record;
    if (record->state == IDEM_RECORD_DONE) {
        record->name = "";
        record->outcome.data = (const unsigned char *)idem_arena_copy(
            op->memory, record->outcome.data, record->outcome.size);
        return record->outcome.data != NULL;
    }
    record->outcome = (idem_bytes){ 0 };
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
        .outcome = done ? op->outcome : (idem_bytes){ 0 },
    };
    return say(op, IDEM_VERDICT_GRANTED, IDEM_CHANGE_WRITE);
}

static idem_change claim(idem_op *op, const idem_record *found, idem_record *next)
{
    if (found && found->owner == op->owner) {
        const bool resent = found->state == IDEM_RECORD_PENDING;
        if (resent)
            idem_op_answer(op, IDEM_VERDICT_GRANTED, found, op->now_ms);
        return resent ? IDEM_CHANGE_NONE : show(op, found);
    }
    if (found && !(op->take_over && idem_record_is_abandoned(found, op->now_ms) &&
                   idem_digest_equal(&found->fingerprint, &op->fingerprint)))
        return show(op, found);

    const idem_change change = write_as(op, IDEM_RECORD_PENDING, NULL, next);
    next->attempt = found ? found->attempt + (found->attempt < UINT32_MAX) : 1;
    op->record = *next;
    return change;
}

static idem_change forget(idem_op *op, const idem_record *found)
{
    const bool live =
        found->state == IDEM_RECORD_PENDING && !idem_record_is_abandoned(found, op->now_ms);
    return live ? show(op, found) : say(op, IDEM_VERDICT_GRANTED, IDEM_CHANGE_DELETE);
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
    return write_as(op, op->kind == IDEM_OP_RENEW ? IDEM_RECORD_PENDING : IDEM_RECORD_ABANDONED,
                    found, next);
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
