/* The commands that are about one record: show and forget. */
#include "base/common.h"
#include "bus/state.h"
#include "codec/outcome.h"
#include "ctl/ctl.h"
#include "ctl/json.h"
#include "ctl/output.h"

#include <ctype.h>
#include <string.h>

static idem_op ask(const idem_ctl_request *request, idem_connection *connection, idem_op_kind kind,
                   const idem_record *seen, idem_error *error)
{
    idem_op op = {
        .kind = kind,
        .force = kind == IDEM_OP_FORGET && request->force,
        .attempt = seen ? seen->attempt : 0,
        .owner = seen ? seen->owner : 0,
        .id = request->id,
        .name = "",
        .memory = request->memory,
        .error = error,
    };
    connection->store->methods->execute(connection, &(idem_op *){ &op }, 1, request->timeout_ms);
    return op;
}

/* A record that 0.1 stored under a UUID with capitals is the one that a dispatch would meet. */
static idem_ctl_request locate(const idem_ctl_request *request, idem_connection *connection)
{
    idem_ctl_request former = *request;
    if (request->address.key_count > 0)
        former.id = idem_record_id(&request->address);
    if (idem_digest_equal(&former.id, &request->id))
        return *request;
    idem_error error;
    const idem_op op = ask(&former, connection, IDEM_OP_PEEK, NULL, &error);
    return idem_op_met_no_former(&op) ? *request : former;
}

static bool has_stray_space(const idem_bytes *parts, size_t count)
{
    static const char bom[] = "\xef\xbb\xbf";
    for (const idem_bytes *part = parts; part < parts + count; part++)
        if (part->size > 0 && (isspace(part->data[0]) || isspace(part->data[part->size - 1]) ||
                               memmem(part->data, part->size, bom, strlen(bom))))
            return true;
    return false;
}

/* Ids are digests, so a record that is named nearly right looks like none at all. */
static idem_exit no_record(const idem_ctl_request *request)
{
    const idem_address *const address = &request->address;
    const char *hint = "; if it has not expired, check the stored name, the namespace, and the "
                       "order of the scopes and keys";
    if (!address->name)
        hint = "";
    else if (has_stray_space(address->keys, address->key_count) ||
             has_stray_space(address->scopes, address->scope_count))
        hint = "; a key or scope has a space or a line end at its edge, or a byte order mark, and "
               "these count";
    return idem_ctl_complain(IDEM_EXIT_NO_RECORD, "there is no such record%s", hint);
}

static void show_outcome(idem_fields *fields, idem_bytes outcome)
{
    if (!idem_json_is_msgpack(outcome)) {
        idem_field_text(fields, "outcome", "corrupt");
        idem_field_hex(fields, "bytes", outcome);
        return;
    }
    idem_error error;
    const idem_status status = idem_outcome_status(outcome, &error);
    if (status == IDEM_OK) {
        idem_field_text(fields, "outcome", "ok");
        idem_field_start(fields, "result");
        idem_json_msgpack(outcome);
        return;
    }
    idem_field_text(fields, "outcome", status == IDEM_ERR_REJECTED ? "rejected" : "unreplayable");
    if (status == IDEM_ERR_REJECTED)
        idem_field_number(fields, "code", error.code);
    idem_field_text(fields, "message", error.message);
}

static void show_record(idem_fields *fields, const idem_record *record, int64_t now_ms,
                        const char *name)
{
    const bool done = record->state == IDEM_RECORD_DONE;
    const bool abandoned = idem_record_is_abandoned(record, now_ms);
    if (name || !done)
        idem_field_text(fields, "name", name ? name : record->name);
    idem_field_text(fields, "state", done ? "done" : abandoned ? "abandoned" : "pending");
    idem_field_number(fields, "attempt", record->attempt);
    if (!done)
        idem_field_duration(fields, "age_ms", idem_time_between(record->claimed_at_ms, now_ms));
    if (!done && !abandoned)
        idem_field_duration(fields, "lease_left_ms",
                            idem_time_between(now_ms, record->lease_until_ms));
    idem_field_duration(fields, "expires_in_ms", idem_time_between(now_ms, record->expires_at_ms));
    idem_field_hex(fields, "fingerprint", idem_digest_bytes(&record->fingerprint));
    if (done)
        show_outcome(fields, record->outcome);
}

static idem_fields start_report(const idem_ctl_request *request)
{
    idem_fields fields = { .json = request->json };
    idem_field_hex(&fields, "id", idem_digest_bytes(&request->id));
    return fields;
}

static void end_report(const idem_fields *fields)
{
    idem_fields_end(fields);
    putchar('\n');
}

idem_exit idem_ctl_show(const idem_ctl_request *request, idem_connection *connection)
{
    const idem_ctl_request located = locate(request, connection);
    request = &located;
    idem_error error = { 0 };
    const idem_op op = ask(request, connection, IDEM_OP_PEEK, NULL, &error);
    if (op.verdict <= IDEM_VERDICT_NOT_APPLIED)
        return idem_ctl_complain(IDEM_EXIT_FAULT, "%s", error.message);

    const bool missing = op.verdict == IDEM_VERDICT_NO_RECORD;
    if (request->json || !missing) {
        idem_fields fields = start_report(request);
        if (missing || op.verdict == IDEM_VERDICT_LOCKED)
            idem_field_text(&fields, "state", missing ? "none" : "locked");
        else
            show_record(&fields, &op.record, op.now_ms, request->address.name);
        end_report(&fields);
    }
    return missing ? no_record(request) : IDEM_EXIT_OK;
}

/* Naming the owner keeps a resent or late request from deleting the record of the next run. */
static idem_verdict forget(const idem_ctl_request *request, idem_connection *connection,
                           idem_error *error)
{
    const idem_op seen = ask(request, connection, IDEM_OP_PEEK, NULL, error);
    if (seen.verdict == IDEM_VERDICT_NOT_APPLIED && request->force)
        return ask(request, connection, IDEM_OP_FORGET, NULL, error).verdict;
    if (seen.verdict != IDEM_VERDICT_PENDING && seen.verdict != IDEM_VERDICT_DONE)
        return seen.verdict == IDEM_VERDICT_UNKNOWN ? IDEM_VERDICT_NOT_APPLIED : seen.verdict;
    const idem_verdict verdict =
        ask(request, connection, IDEM_OP_FORGET, &seen.record, error).verdict;
    return verdict == IDEM_VERDICT_NO_RECORD ? IDEM_VERDICT_GRANTED : verdict;
}

idem_exit idem_ctl_forget(const idem_ctl_request *request, idem_connection *connection)
{
    const idem_ctl_request located = locate(request, connection);
    request = &located;
    idem_error error = { 0 };
    const idem_verdict verdict = forget(request, connection, &error);
    if (verdict <= IDEM_VERDICT_NOT_APPLIED)
        return idem_ctl_complain(
            IDEM_EXIT_FAULT, "%s%s", error.message,
            verdict == IDEM_VERDICT_UNKNOWN ? "; the record may or may not be gone" : "");

    const bool forgotten = verdict == IDEM_VERDICT_GRANTED;
    if (request->json) {
        idem_fields fields = start_report(request);
        idem_field_start(&fields, "forgotten");
        fputs(forgotten ? "true" : "false", stdout);
        end_report(&fields);
    } else if (forgotten) {
        fputs("forgot ", stdout);
        idem_json_hex(idem_digest_bytes(&request->id));
        putchar('\n');
    }

    switch (verdict) {
    case IDEM_VERDICT_PENDING:
        return idem_ctl_complain(IDEM_EXIT_RUNNING,
                                 "the claim is live, so its handler may be running; wait for it, "
                                 "or give --force and risk a second run");
    case IDEM_VERDICT_LOCKED:
        return idem_ctl_complain(IDEM_EXIT_RUNNING,
                                 "a handler's open transaction holds the key; wait for it to end");
    case IDEM_VERDICT_NOT_OWNER:
        return idem_ctl_complain(IDEM_EXIT_RUNNING,
                                 "a new attempt has just claimed the key, and was left alone");
    default:
        return forgotten ? IDEM_EXIT_OK : no_record(request);
    }
}
