/* The commands that change one record: resolve and forget. */
#include "base/error.h"
#include "codec/outcome.h"
#include "ctl/input.h"
#include "ctl/record.h"
#include "ctl/result.h"
#include "http/stored.h"

#include <idem/events.h>

/* `field` and `verb` say what was done, to a script and to a person. */
static idem_exit conclude(const idem_ctl_request *request, const idem_settlement *settlement,
                          idem_status status, const char *field, const char *verb)
{
    const bool missing = settlement->found.verdict == IDEM_VERDICT_NO_RECORD;
    const char *const message = settlement->error->message;
    if (status != IDEM_OK && status != IDEM_ERR_IN_PROGRESS && status != IDEM_ERR_NOT_ABANDONED)
        return idem_ctl_fail(status, settlement->error);

    char id[IDEM_ID_TEXT_SIZE];
    idem_id_text(&settlement->found.id, id);
    const bool done = status == IDEM_OK && !missing;
    if (request->json)
        printf("{\"id\":\"%s\",\"%s\":%s}\n", id, field, done ? "true" : "false");
    else if (done)
        printf("%s %s\n", verb, id);
    if (missing)
        return idem_ctl_no_record(request);
    if (done)
        return IDEM_EXIT_OK;

    /* What holds up an abandoned record is a step or a new attempt, and force stops neither. */
    const idem_op *const found = &settlement->found;
    const bool is_held_up =
        status == IDEM_ERR_IN_PROGRESS && (found->verdict == IDEM_VERDICT_LOCKED ||
                                           idem_record_is_abandoned(&found->record, found->now_ms));
    const bool force_helps = request->command == idem_ctl_forget && !request->force && !is_held_up;
    const bool finished =
        status == IDEM_ERR_NOT_ABANDONED &&
        (request->command == idem_ctl_forget || settlement->found.verdict == IDEM_VERDICT_DONE);
    return idem_ctl_complain(finished ? IDEM_EXIT_FINISHED : IDEM_EXIT_RUNNING, "%s%s", message,
                             force_helps ? "; --force deletes it, at the risk of a second run"
                                         : "");
}

idem_exit idem_ctl_forget(const idem_ctl_request *request, idem_connection *connection)
{
    (void)connection;
    idem_error error;
    const idem_settlement settlement = idem_ctl_find(request, &error);
    return conclude(request, &settlement, idem_settlement_forget(&settlement, request->force),
                    "forgotten", "forgot");
}

/* Resolving */

/* For the replays of a route on the command, as if its handler had added them. */
static idem_status add_headers(const idem_ctl_request *request, idem_bytes *outcome,
                               idem_error *error)
{
    idem_http_response probe = request->response;
    probe.status = 200;
    const char *fault = idem_http_response_fault(&probe);
    idem_buffer headers = { .arena = request->memory };
    for (size_t i = 0; i < probe.header_count; i++) {
        const idem_outcome_header header = { probe.headers[i].name, probe.headers[i].value, false };
        if (idem_http_header_frames_body(header.name) || idem_http_header_is_transient(header.name))
            fault = "one is about the body, the connection or a single client";
        idem_buffer_append(&headers, &header, sizeof header);
    }
    if (fault)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the headers cannot be replayed: %s",
                              fault);
    return idem_outcome_add_headers(outcome, &headers) ? IDEM_OK : idem_error_no_memory(error);
}

/* `record` is NULL if there is none to hold it against. */
static idem_exit read_result(const idem_ctl_request *request, const idem_record *record,
                             idem_bytes *outcome)
{
    const char *text = request->result, *lock = NULL;
    idem_exit code =
        text ? IDEM_EXIT_OK
             : idem_ctl_read_text(request, request->result_file, "the result's file", &text);
    if (code == IDEM_EXIT_OK)
        code = idem_ctl_read_lock(request, &lock);
    if (code != IDEM_EXIT_OK)
        return code;
    idem_error error;
    idem_status status = lock && record ? idem_result_read(lock, record->name, idem_text(text),
                                                           request->memory, outcome, &error)
                                        : idem_result_read_untyped(idem_text(text), request->memory,
                                                                   outcome, &error);
    if (status == IDEM_OK)
        status = add_headers(request, outcome, &error);
    return status == IDEM_OK ? IDEM_EXIT_OK : idem_ctl_fail(status, &error);
}

static idem_exit read_response(const idem_ctl_request *request, idem_bytes *outcome)
{
    static const idem_http_options any_route = { .replayed_header = "Idempotent-Replayed",
                                                 .max_response_bytes = IDEM_RESULT_MAX };
    idem_http_response response = request->response;
    idem_bytes body = { response.body, response.body_size };
    const idem_exit code = request->body_file ? idem_ctl_read_file(request, request->body_file,
                                                                   "the body's file", &body)
                                              : IDEM_EXIT_OK;
    if (code != IDEM_EXIT_OK)
        return code;
    response.body = body.data;
    response.body_size = body.size;
    idem_error error;
    const idem_status status =
        idem_http_response_by_hand(&any_route, response, request->memory, outcome, &error);
    return status == IDEM_OK ? IDEM_EXIT_OK : idem_ctl_fail(status, &error);
}

idem_exit idem_ctl_resolve(const idem_ctl_request *request, idem_connection *connection)
{
    (void)connection;
    idem_error error;
    const idem_settlement settlement = idem_ctl_find(request, &error);
    const idem_op *const found = &settlement.found;
    idem_resolution resolution = { 0 };
    idem_outcome_space space;
    idem_exit code = IDEM_EXIT_OK;
    if (request->response.status != 0) {
        resolution.kind = IDEM_RECORD_OF_HTTP;
        code = read_response(request, &resolution.outcome);
    } else if (request->result || request->result_file) {
        code = read_result(request, found->verdict == IDEM_VERDICT_PENDING ? &found->record : NULL,
                           &resolution.outcome);
    } else {
        resolution.outcome = idem_outcome_rejected(&space, &request->rejection);
    }
    if (code != IDEM_EXIT_OK)
        return code;
    return conclude(request, &settlement, idem_settlement_resolve(&settlement, &resolution),
                    "resolved", "resolved");
}
