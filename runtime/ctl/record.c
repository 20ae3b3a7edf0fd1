/* Finding one record, and the show command. */
#include "ctl/record.h"

#include "base/json.h"
#include "bus/engine.h"
#include "bus/unfinished.h"
#include "codec/outcome.h"
#include "ctl/input.h"
#include "ctl/json.h"
#include "ctl/result.h"

#include <idem/events.h>

#include <ctype.h>
#include <string.h>

idem_settlement idem_ctl_find(const idem_ctl_request *request, idem_error *error)
{
    idem_settlement settlement = { .bus = request->bus, .memory = request->memory, .error = error };
    idem_settlement_find(&settlement, &request->identity);
    return settlement;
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
idem_exit idem_ctl_no_record(const idem_ctl_request *request)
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

static void show_headers(idem_fields *fields, const idem_buffer *headers)
{
    const idem_outcome_header *const all = (const void *)headers->data;
    const size_t count = headers->size / sizeof *all;
    if (count == 0)
        return;
    idem_field_start(fields, "headers");
    for (size_t i = 0; i < count; i++) {
        fputs(i == 0 ? "[[" : "],[", stdout);
        idem_json_write_string(stdout, idem_text(all[i].name));
        putchar(',');
        idem_json_write_string(stdout, idem_text(all[i].value));
    }
    fputs("]]", stdout);
}

/* `lock` is the lock file's text, or NULL. */
static idem_status show_result(idem_fields *fields, const idem_ctl_request *request,
                               const char *lock, idem_bytes result, idem_error *error)
{
    idem_field_text(fields, "outcome", "ok");
    if (!lock) {
        idem_field_msgpack(fields, "result", result);
        return IDEM_OK;
    }
    idem_buffer json = { .arena = request->memory };
    const idem_status status = idem_result_write(lock, request->address.name, result, &json, error);
    if (status == IDEM_OK) {
        idem_field_start(fields, "result");
        fwrite(json.data, 1, json.size, stdout);
    }
    return status;
}

static idem_status show_outcome(idem_fields *fields, const idem_ctl_request *request,
                                const char *lock, idem_bytes outcome, idem_error *fault)
{
    if (!idem_json_is_msgpack(outcome)) {
        idem_field_text(fields, "outcome", "corrupt");
        idem_field_hex(fields, "bytes", outcome);
        return IDEM_OK;
    }
    idem_buffer headers = { .arena = request->memory };
    idem_outcome_take_headers(&outcome, &headers);
    show_headers(fields, &headers);
    idem_error error;
    const idem_status status = idem_outcome_status(outcome, &error);
    if (status == IDEM_OK)
        return show_result(fields, request, lock, outcome, fault);
    idem_field_text(fields, "outcome", status == IDEM_ERR_REJECTED ? "rejected" : "unreplayable");
    if (status == IDEM_ERR_REJECTED)
        idem_field_number(fields, "code", error.code);
    idem_field_text(fields, "message", error.message);
    return IDEM_OK;
}

/* What may be sealed. Returns why it cannot be shown. */
static idem_status show_contents(idem_fields *fields, const idem_ctl_request *request,
                                 const char *lock, const idem_op *peek)
{
    const idem_keyring *const keys = &request->bus->engine->keyring;
    idem_status status;
    if (peek->record.state == IDEM_RECORD_DONE) {
        idem_bytes outcome = peek->record.outcome;
        status = idem_unseal(keys, (idem_seal_place){ &peek->id, IDEM_SEALED_OUTCOME }, &outcome,
                             peek->memory, peek->error);
        if (status == IDEM_OK)
            status = show_outcome(fields, request, lock, outcome, peek->error);
        else
            idem_field_text(fields, "outcome", "sealed");
    } else {
        idem_details details;
        status =
            idem_details_read(&details, keys, &peek->id, &peek->record, peek->memory, peek->error);
        idem_field_msgpack(fields, "labels", details.labels);
        if (request->payload)
            idem_field_msgpack(fields, "payload", details.payload);
    }
    if (status != IDEM_OK)
        idem_field_text(fields, "unreadable", peek->error->message);
    return status;
}

static idem_status show_record(idem_fields *fields, const idem_ctl_request *request,
                               const char *lock, const idem_op *peek)
{
    const idem_record *const record = &peek->record;
    const idem_unfinished seen = idem_unfinished_of(&peek->id, record, peek->now_ms);
    const char *const name = request->address.name;
    const bool done = record->state == IDEM_RECORD_DONE;
    if (name || !done)
        idem_field_text(fields, "name", name ? name : record->name);
    idem_field_text(fields, "state", done ? "done" : idem_unfinished_state_name(seen.state));
    idem_field_number(fields, "attempt", record->attempt);
    if (!done) {
        idem_field_number(fields, "crashes", seen.crashes);
        idem_field_duration(fields, "age_ms", seen.age_ms);
    }
    if (!done && seen.state == IDEM_UNFINISHED_PENDING)
        idem_field_duration(fields, "lease_left_ms",
                            idem_time_between(peek->now_ms, record->lease_until_ms));
    idem_field_duration(fields, "expires_in_ms", seen.expires_in_ms);
    idem_field_hex(fields, "fingerprint", idem_digest_bytes(&record->fingerprint));
    return show_contents(fields, request, lock, peek);
}

idem_exit idem_ctl_show(const idem_ctl_request *request, idem_connection *connection)
{
    (void)connection;
    const char *lock;
    const idem_exit code = idem_ctl_read_lock(request, &lock);
    if (code != IDEM_EXIT_OK)
        return code;
    idem_error error;
    const idem_op peek = idem_ctl_find(request, &error).found;
    if (peek.verdict <= IDEM_VERDICT_NOT_APPLIED)
        return idem_ctl_fail(IDEM_ERR_STORE, &error);

    const bool missing = peek.verdict == IDEM_VERDICT_NO_RECORD;
    idem_status status = IDEM_OK;
    if (request->json || !missing) {
        idem_fields fields = { .json = request->json };
        idem_field_hex(&fields, "id", idem_digest_bytes(&peek.id));
        if (missing || peek.verdict == IDEM_VERDICT_LOCKED)
            idem_field_text(&fields, "state", missing ? "none" : "locked");
        else
            status = show_record(&fields, request, lock, &peek);
        idem_fields_end(&fields);
        putchar('\n');
    }
    if (status != IDEM_OK)
        return idem_ctl_fail(status, &error);
    return missing ? idem_ctl_no_record(request) : IDEM_EXIT_OK;
}
