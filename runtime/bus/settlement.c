#include "bus/settlement.h"

#include "base/common.h"
#include "base/error.h"
#include "base/thread.h"
#include "bus/drive.h"
#include "bus/named.h"
#include "bus/nesting.h"
#include "bus/resume.h"
#include "bus/round_trip.h"
#include "codec/codec.h"
#include "codec/outcome.h"
#include "store/details.h"

#include <idem/records.h>

/* An attempt whose run does nothing but give the outcome. */
typedef struct resolver {
    idem_owner owner;
    idem_bytes outcome;
} resolver;

static void ask(const idem_settlement *self, idem_op *op)
{
    op->verdict = IDEM_VERDICT_UNKNOWN;
    idem_error_clear(self->error);
    idem_pool_execute(&self->bus->engine->pool, &op, 1);
}

static void peek(idem_settlement *self, const idem_digest *id)
{
    self->found = (idem_op){
        .kind = IDEM_OP_PEEK, .id = *id, .name = "", .memory = self->memory, .error = self->error
    };
    ask(self, &self->found);
    if (idem_op_met_no_former(&self->found))
        self->found.verdict = IDEM_VERDICT_NO_RECORD;
}

void idem_settlement_find(idem_settlement *self, const idem_identity *identity)
{
    const idem_former as_spelt = { identity->former_id, identity->former_fingerprint,
                                   identity->formers };
    for (const idem_former *former = identity->has_former ? &as_spelt : identity->formers; former;
         former = former->next) {
        peek(self, &former->id);
        self->fingerprint = former->fingerprint;
        /* Under a former key, a record of another payload may be another tenant's. */
        const idem_verdict verdict = self->found.verdict;
        const bool is_anothers =
            former != &as_spelt &&
            (verdict == IDEM_VERDICT_DONE || verdict == IDEM_VERDICT_PENDING) &&
            !idem_digest_equal(&self->found.record.fingerprint, &former->fingerprint);
        if (verdict != IDEM_VERDICT_NO_RECORD && !is_anothers)
            return;
    }
    peek(self, &identity->id);
    self->fingerprint = identity->fingerprint;
}

/* The write would wait for the caller's own transaction. */
static idem_status check_outside_transaction(const idem_settlement *self)
{
    struct idem_attempt probe;
    idem_attempt_open(&(idem_owner){ .attempt = &probe }, self->bus, IDEM_NESTED);
    return self->bus->engine->methods.single_writer && idem_nesting_transaction(&probe)
               ? idem_error_set(self->error, IDEM_ERR_ARGUMENT,
                                "a record cannot be settled inside a transaction")
               : IDEM_OK;
}

/* IDEM_OK unless the answer is a fault, or the key is in use. */
static idem_status check_at_rest(const idem_op *op)
{
    if (op->verdict == IDEM_VERDICT_UNKNOWN || op->verdict == IDEM_VERDICT_NOT_APPLIED)
        return op->error->code == IDEM_ERR_MEMORY ? IDEM_ERR_MEMORY : IDEM_ERR_STORE;
    if (op->verdict == IDEM_VERDICT_LOCKED)
        return idem_error_set(op->error, IDEM_ERR_IN_PROGRESS,
                              "a handler's open transaction holds the key; wait for it to end");
    if (op->verdict == IDEM_VERDICT_NOT_OWNER)
        return idem_error_set(op->error, IDEM_ERR_IN_PROGRESS,
                              "a new attempt has just claimed the key, and was left alone");
    if (op->verdict == IDEM_VERDICT_PENDING && !idem_record_is_abandoned(&op->record, op->now_ms))
        return idem_error_set(op->error, IDEM_ERR_IN_PROGRESS, "'%s' is still running for this key",
                              op->record.name);
    return IDEM_OK;
}

/* Steps */

typedef struct step_search {
    const idem_settlement *settlement;
    bool found;
} step_search;

static bool refuse_if_step(void *context, const idem_digest *id, const idem_record *record,
                           int64_t now_ms)
{
    (void)now_ms;
    step_search *const search = context;
    const idem_ancestors ancestors = idem_details_head_of(record).ancestors;
    for (size_t i = 0; i < IDEM_ANCESTORS_MAX && !search->found; i++)
        search->found =
            memcmp(ancestors.ids[i], search->settlement->found.id.bytes, IDEM_ANCESTOR_SIZE) == 0;
    if (!search->found)
        return true;
    char text[IDEM_ID_TEXT_SIZE];
    idem_id_text(id, text);
    idem_error_set(search->settlement->error, IDEM_ERR_IN_PROGRESS,
                   "its step %s is unfinished, and may still take effect; settle that '%s' first",
                   text, record->name);
    return false;
}

/*
 * A recovery runs a step whatever has become of the record around it. A parked step counts too, as
 * it may be all that links that record to the steps below. An attempt that starts after this look
 * changes the record's owner, and so fails the write that follows.
 */
static idem_status check_steps(const idem_settlement *self)
{
    idem_engine *const engine = self->bus->engine;
    if (!engine->methods.list_recoverable)
        return IDEM_OK;
    idem_pool own;
    step_search search = { .settlement = self };
    idem_error cause;
    const int cancellation = idem_cancellation_off();
    idem_pool_init(&own, &engine->keeper.upkeep.settings);
    const idem_status status = idem_recoverables_visit(&own, refuse_if_step, &search, &cause);
    idem_pool_destroy(&own);
    idem_cancellation_restore(cancellation);
    if (search.found)
        return IDEM_ERR_IN_PROGRESS;
    return status == IDEM_OK
               ? IDEM_OK
               : idem_error_set(self->error, status, "cannot look for its unfinished steps: %s",
                                cause.message);
}

/* Forgetting */

idem_status idem_settlement_forget(const idem_settlement *self, bool force)
{
    idem_op op = self->found;
    idem_status status = check_outside_transaction(self);
    if (status == IDEM_OK && !force && op.verdict == IDEM_VERDICT_PENDING &&
        idem_record_is_abandoned(&op.record, op.now_ms))
        status = check_steps(self);
    const bool is_read = op.verdict == IDEM_VERDICT_PENDING || op.verdict == IDEM_VERDICT_DONE;
    const bool may_go = force ? is_read || op.verdict == IDEM_VERDICT_NOT_APPLIED
                              : op.verdict == IDEM_VERDICT_PENDING;
    if (status != IDEM_OK)
        return status;
    if (may_go) {
        /* Naming the owner keeps a resent or late copy from deleting the record of the next run. */
        op.kind = IDEM_OP_FORGET;
        op.owner = is_read ? op.record.owner : 0;
        op.attempt = op.record.attempt;
        op.force = force;
        op.spares_done = !force; /* an owner that was only slow may have finished since the peek */
        ask(self, &op);
    }
    if (op.verdict == IDEM_VERDICT_DONE)
        return idem_error_set(self->error, IDEM_ERR_NOT_ABANDONED,
                              "the record is finished, and without it a retry would run the "
                              "handler a second time; forgetting it needs force");
    if (may_go && op.verdict == IDEM_VERDICT_UNKNOWN) {
        const idem_error cause = *self->error;
        return idem_error_set(self->error, IDEM_ERR_STORE, "the record may or may not be gone: %s",
                              cause.message);
    }
    return check_at_rest(&op);
}

/* What a record can replay */

static bool names_a_route(const char *name)
{
    const size_t method = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return method > 0 && strncmp(name + method, " /", 2) == 0;
}

/* A record does not say what kind it is of, but its name and its details give much away. */
static idem_status check_kind(const idem_settlement *self, const idem_resolution *resolution)
{
    const idem_record *const record = &self->found.record;
    const idem_details_head head = idem_details_head_of(record);
    const char *const name = resolution->command ? resolution->command->name : resolution->name;
    const bool is_route = !head.present && !resolution->command && names_a_route(record->name);
    const char *fault = NULL;
    if (resolution->command ? !idem_command_was_named(resolution->command, record->name)
                            : name && strcmp(name, record->name) != 0)
        return idem_error_set(self->error, IDEM_ERR_ARGUMENT, "the record is of '%s', not of '%s'",
                              record->name, name);
    if (is_route != (resolution->kind == IDEM_RECORD_OF_HTTP))
        fault = is_route ? "a route, which replays only an HTTP response"
                         : "no route, so it cannot replay an HTTP response";
    else if (head.present && resolution->kind == IDEM_RECORD_OF_EVENT)
        fault = "a command, and no event handler";
    else if (head.present && (resolution->command || resolution->map) &&
             head.name_space != self->bus->engine->name_space_digest)
        fault = "of another namespace than this bus";
    return fault ? idem_error_set(self->error, IDEM_ERR_ARGUMENT, "the record's '%s' is %s",
                                  record->name, fault)
                 : IDEM_OK;
}

static idem_status check_fingerprint(const idem_settlement *self)
{
    return idem_digest_equal(&self->fingerprint, &self->found.record.fingerprint)
               ? IDEM_OK
               : idem_error_set(self->error, IDEM_ERR_KEY_REUSED,
                                "the key was already used for '%s' with a different payload",
                                self->found.record.name);
}

/* Without its key, the outcome would be unsealed, or sealed so that its service cannot open it. */
static idem_status check_seal(const idem_settlement *self)
{
    const idem_bytes details = self->found.record.outcome;
    if (details.size <= IDEM_DETAILS_HEAD_SIZE)
        return IDEM_OK;
    idem_bytes body = { details.data + IDEM_DETAILS_HEAD_SIZE,
                        details.size - IDEM_DETAILS_HEAD_SIZE };
    return idem_unseal(&self->bus->engine->keyring,
                       (idem_seal_place){ &self->found.id, IDEM_SEALED_DETAILS }, &body,
                       self->memory, self->error);
}

static idem_status decode(const idem_settlement *self, const idem_command *command,
                          idem_bytes packed, const void **result)
{
    static const idem_type nothing = { .kind = IDEM_KIND_STRUCT };
    const idem_type *const type = command->result_type ? command->result_type : &nothing;
    void *const value = idem_arena_struct(self->memory, type->size);
    if (!value)
        return idem_error_no_memory(self->error);
    *result = value;
    idem_error cause;
    const idem_status status =
        idem_decode(type, packed, IDEM_UNKNOWN_REFUSED, value, self->memory, &cause);
    return status == IDEM_OK
               ? IDEM_OK
               : idem_error_set(self->error, status == IDEM_ERR_MEMORY ? status : IDEM_ERR_ARGUMENT,
                                "'%s' could not replay this result: %s", command->name,
                                cause.message);
}

static idem_status encode(const idem_settlement *self, const idem_command *command,
                          const void *result, idem_bytes *outcome)
{
    *outcome = idem_outcome_empty();
    if (!command->result_type)
        return IDEM_OK;
    if (!result)
        return idem_error_set(self->error, IDEM_ERR_ARGUMENT, "the result is NULL");
    idem_buffer buffer = { .arena = self->memory };
    const idem_status status = idem_encode(command->result_type, result, &buffer, self->error);
    *outcome = idem_buffer_bytes(&buffer);
    /* A custom codec may not take back what it wrote. */
    return status == IDEM_OK ? decode(self, command, *outcome, &result) : status;
}

/* Give `resolution` its outcome in the form that is stored, and its command if that is known. */
static idem_status prepare_outcome(const idem_settlement *self, idem_resolution *resolution)
{
    const char *const name = self->found.record.name;
    idem_status status = IDEM_OK;
    if (resolution->map) {
        if (!(resolution->command = idem_map_find_ever_named(resolution->map, name)))
            return idem_error_set(self->error, IDEM_ERR_ARGUMENT,
                                  "the map has no command named '%s'", name);
        status = decode(self, resolution->command, resolution->outcome, &resolution->result);
    }
    if (status == IDEM_OK && resolution->command)
        status = encode(self, resolution->command, resolution->result, &resolution->outcome);
    if (status == IDEM_OK && resolution->outcome.size > IDEM_RESULT_MAX)
        return idem_error_set(self->error, IDEM_ERR_ARGUMENT,
                              "the result is %zu bytes, and the limit is %d",
                              resolution->outcome.size, IDEM_RESULT_MAX);
    return status;
}

/* Resolving */

/*
 * Details hold the TTL that the first dispatch had. Without them, only the record's own lifetime is
 * surely enough: it may be a step of a command that outlives the step's TTL.
 */
static uint64_t ttl_s_of(const idem_record *record, const idem_command *command)
{
    const idem_details_head head = idem_details_head_of(record);
    const uint64_t ttl_ms =
        head.present ? head.ttl_ms
                     : (uint64_t)record->expires_at_ms - (uint64_t)record->lease_until_ms;
    const int64_t ttl_s = (int64_t)(ttl_ms / 1000 + (ttl_ms % 1000 > 0));
    return (uint64_t)idem_min(idem_max(ttl_s, command ? (int64_t)command->ttl_s : 0),
                              IDEM_DURATION_S_MAX);
}

static idem_ending give_outcome(idem_owner *owner, idem_bytes *outcome)
{
    *outcome = IDEM_HOLDER(owner, resolver, owner)->outcome;
    return IDEM_ENDING_RESULT;
}

/* Taking the key over shuts out an owner that was only slow, and any rerun. */
static idem_status take_over_and_record(const idem_settlement *self,
                                        const idem_resolution *resolution)
{
    static const idem_owner_methods methods = { .ending = give_outcome };
    const idem_record *const record = &self->found.record;
    struct idem_attempt attempt;
    resolver by_hand = { { &methods, &attempt, record->name }, resolution->outcome };
    const idem_identity identity = { .id = self->found.id, .fingerprint = record->fingerprint };
    idem_attempt_open(&by_hand.owner, self->bus, IDEM_DETACHED);
    idem_attempt_claim(&attempt, &(const idem_claim){
                                     .identity = &identity,
                                     .ttl_s = ttl_s_of(record, resolution->command),
                                     .settles = true,
                                     .force = true,
                                     .resumes = record->attempt,
                                     .memory = self->memory,
                                 });
    idem_attempt_drive(&attempt);
    attempt.run_since_ns = 0; /* no handler runs, so there is none to time */
    idem_attempt_drive(&attempt);

    const idem_result ended = idem_attempt_result(&attempt);
    if (ended.replay)
        return idem_error_set(self->error, IDEM_ERR_NOT_ABANDONED,
                              "there is no abandoned attempt for this key: it has an outcome");
    if (ended.recorded)
        return IDEM_OK;
    if (ended.status == IDEM_OK)
        return idem_error_set(self->error, IDEM_ERR_STORE, "the result was not acknowledged: %s",
                              *ended.error->message ? ended.error->message
                                                    : "the key was taken over");
    *self->error = *ended.error;
    return ended.status;
}

idem_status idem_settlement_resolve(const idem_settlement *self, const idem_resolution *resolution)
{
    idem_resolution prepared = *resolution;
    idem_status status = check_outside_transaction(self);
    if (status == IDEM_OK)
        status = check_at_rest(&self->found);
    if (status == IDEM_OK && self->found.verdict != IDEM_VERDICT_PENDING)
        return idem_error_set(
            self->error, IDEM_ERR_NOT_ABANDONED, "there is no abandoned attempt for this key: %s",
            self->found.verdict == IDEM_VERDICT_DONE ? "it has an outcome" : "it has no record");
    if (status == IDEM_OK)
        status = check_kind(self, resolution);
    if (status == IDEM_OK && resolution->needs_fingerprint)
        status = check_fingerprint(self);
    if (status == IDEM_OK)
        status = check_seal(self);
    if (status == IDEM_OK)
        status = prepare_outcome(self, &prepared);
    if (status == IDEM_OK)
        status = check_steps(self);
    return status == IDEM_OK ? take_over_and_record(self, &prepared) : status;
}

/* By id */

/* With no `resolution`, forget it. */
static idem_status settle_by_id(idem_bus *bus, const idem_digest *id,
                                const idem_resolution *resolution, bool force, idem_error *error)
{
    if (!bus || !id)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the bus or the id is NULL");
    idem_arena memory = { 0 };
    idem_error unwanted;
    idem_settlement settlement = { .bus = bus,
                                   .memory = &memory,
                                   .error = error ? error : &unwanted };
    idem_settlement_find(&settlement, &(const idem_identity){ .id = *id });
    const idem_status status = resolution ? idem_settlement_resolve(&settlement, resolution)
                                          : idem_settlement_forget(&settlement, force);
    idem_arena_free(&memory);
    return status;
}

idem_status idem_settle(idem_bus *bus, const idem_digest *id, const idem_resolution *resolution,
                        idem_error *error)
{
    return settle_by_id(bus, id, resolution, false, error);
}

idem_status idem_record_forget(idem_bus *bus, const idem_digest *id, bool force, idem_error *error)
{
    return settle_by_id(bus, id, NULL, force, error);
}
