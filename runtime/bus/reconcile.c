/* The calls that settle a record: by its command, and by its id. */
#include "base/error.h"
#include "base/hex.h"
#include "bus/attempt_private.h"
#include "bus/command.h"
#include "bus/frame.h"
#include "bus/settlement.h"

#include <idem/records.h>

enum { RETRY_AFTER_MS = 1000 };

/* A call whose attempt never claims. It is there for the key function. */
typedef struct reconciliation {
    idem_call call;
    struct idem_attempt attempt;
    bool forgets;
    const void *result;
    idem_digest id;
} reconciliation;

static idem_status settle(reconciliation *self)
{
    idem_call *const call = &self->call;
    idem_identity identity;
    if (!idem_command_identify(call, &identity))
        return call->status != IDEM_OK ? call->status
                                       : idem_error_set(&call->error, IDEM_ERR_KEY_MISSING,
                                                        "this '%s' has no key, so it has no record",
                                                        call->command->name);
    idem_settlement settlement = { .bus = call->bus,
                                   .memory = call->memory,
                                   .error = &call->error };
    idem_settlement_find(&settlement, &identity);
    self->id = settlement.found.id;
    const idem_resolution resolution = { .command = call->command,
                                         .result = self->result,
                                         .needs_fingerprint = true };
    return self->forgets ? idem_settlement_forget(&settlement, false)
                         : idem_settlement_resolve(&settlement, &resolution);
}

static void settle_and_end(void *argument)
{
    reconciliation *const self = argument;
    idem_call_stop(&self->call, settle(self));
    idem_command_end(&self->call);
}

static void unwound(void *argument)
{
    reconciliation *const self = argument;
    idem_attempt_cancel(&self->attempt);
    idem_command_end(&self->call);
}

static idem_status reconcile(idem_bus *bus, const idem_command *command, const void *payload,
                             const void *result, bool forgets, idem_reply *reply)
{
    if (!bus || !reply)
        return idem_reply_refuse(reply, IDEM_ERR_ARGUMENT, "the bus is NULL");
    idem_command without_result = *command;
    without_result.result_size = 0;
    reconciliation self = { .call.owner.attempt = &self.attempt,
                            .forgets = forgets,
                            .result = result };
    idem_command_open(&self.call, bus, IDEM_NESTED, &without_result, payload, NULL, reply);
    idem_guard(settle_and_end, unwound, &self);
    reply->id = self.id;
    reply->recorded = reply->status == IDEM_OK && !forgets;
    reply->retry_after_ms = reply->status == IDEM_ERR_IN_PROGRESS ? RETRY_AFTER_MS : 0;
    return reply->status;
}

idem_status idem_forget(idem_bus *bus, const idem_command *command, const void *payload,
                        idem_reply *reply)
{
    return reconcile(bus, command, payload, NULL, true, reply);
}

idem_status idem_resolve(idem_bus *bus, const idem_command *command, const void *payload,
                         const void *result, idem_reply *reply)
{
    return reconcile(bus, command, payload, result, false, reply);
}

/* By id */

bool idem_id_read(idem_digest *id, const char *text)
{
    if (!text || strlen(text) != IDEM_ID_TEXT_SIZE - 1)
        return false;
    for (size_t i = 0; i < sizeof id->bytes; i++) {
        const int byte = idem_hex_byte(text + 2 * i);
        if (byte < 0)
            return false;
        id->bytes[i] = (unsigned char)byte;
    }
    return true;
}

idem_status idem_record_resolve(idem_bus *bus, const idem_digest *id, const idem_command *command,
                                const void *result, idem_error *error)
{
    if (!command)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the command is NULL");
    return idem_settle(bus, id, &(const idem_resolution){ .command = command, .result = result },
                       error);
}

idem_status idem_record_resolve_packed(idem_bus *bus, const idem_digest *id, const idem_map *map,
                                       idem_bytes result, idem_error *error)
{
    if (!map)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the map is NULL");
    return idem_settle(bus, id, &(const idem_resolution){ .map = map, .outcome = result }, error);
}

idem_status idem_record_resolve_event(idem_bus *bus, const idem_digest *id, const char *handler,
                                      idem_error *error)
{
    if (!handler)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the handler's id is NULL");
    const idem_resolution handled = { .kind = IDEM_RECORD_OF_EVENT,
                                      .name = handler,
                                      .outcome = idem_outcome_empty() };
    return idem_settle(bus, id, &handled, error);
}

idem_status idem_record_reject(idem_bus *bus, const idem_digest *id, int code, const char *message,
                               idem_error *error)
{
    idem_error rejection;
    idem_error_set(&rejection, IDEM_ERR_REJECTED, "%s", message ? message : "");
    rejection.code = code;
    idem_outcome_space space;
    const idem_resolution rejected = { .outcome = idem_outcome_rejected(&space, &rejection) };
    return idem_settle(bus, id, &rejected, error);
}
