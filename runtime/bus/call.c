/* What a handler, a key function or a middleware can do with its call. */
#include "bus/call.h"

#include "base/error.h"
#include "base/hex.h"
#include "bus/engine.h"
#include "bus/token.h"

#include <idem/recovery.h>

#include <stdio.h>

void *idem_context(const idem_call *call)
{
    return call->engine->options.context;
}

uint32_t idem_attempt(const idem_call *call)
{
    return idem_attempt_number(call->owner.attempt) + call->unrecorded_attempts;
}

idem_bus *idem_call_bus(const idem_call *call)
{
    return idem_attempt_bus(call->owner.attempt);
}

const char *idem_call_name(const idem_call *call)
{
    return call->command->name;
}

idem_digest idem_call_id(const idem_call *call)
{
    const idem_digest *const id = idem_attempt_id(call->owner.attempt);
    return id ? *id : (idem_digest){ 0 };
}

char *idem_id_text(const idem_digest *id, char text[IDEM_ID_TEXT_SIZE])
{
    idem_hex_write(text, id->bytes, sizeof id->bytes);
    return text;
}

bool idem_call_is_recovered(const idem_call *call)
{
    return idem_attempt_is_recovered(call->owner.attempt);
}

const void *idem_call_payload(const idem_call *call)
{
    return call->payload;
}

idem_reply *idem_call_reply(idem_call *call)
{
    if (!call->nested_reply_ready) {
        call->nested_memory = (idem_reply_memory){ .current = call->memory,
                                                   .in_use = true,
                                                   .nesting = idem_call_bus(call) };
        call->nested_reply = (idem_reply){ .memory = &call->nested_memory };
    }
    call->nested_reply_ready = true;
    return &call->nested_reply;
}

idem_connection *idem_call_transaction(const idem_call *call)
{
    return call->command->transactional ? idem_attempt_transaction(call->owner.attempt) : NULL;
}

void *idem_alloc(idem_call *call, size_t size)
{
    void *const memory = idem_arena_alloc(call->memory, size);
    call->out_of_memory |= !memory;
    return memory;
}

char *idem_strdup(idem_call *call, const char *text)
{
    if (!text)
        return NULL;
    char *const copy = idem_arena_copy(call->memory, text, strlen(text));
    call->out_of_memory |= !copy;
    return copy;
}

char *idem_format(idem_call *call, const char *format, ...)
{
    char short_text[256];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(short_text, sizeof short_text, format, arguments);
    va_end(arguments);

    /* NULL from a key function means "no key", so no failure may pass unnoticed. */
    char *const text = idem_alloc(call, length < 0 ? SIZE_MAX : (size_t)length + 1);
    if (!text)
        return NULL;
    if ((size_t)length < sizeof short_text)
        return memcpy(text, short_text, (size_t)length);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

const char *idem_derive_key(idem_call *call, const char *step)
{
    const idem_digest *const recorded = idem_attempt_id(call->owner.attempt);
    idem_digest source;
    if (recorded || call->unrecorded_id) {
        source = recorded ? *recorded : *call->unrecorded_id;
    } else {
        const uint64_t random[2] = { idem_token_new(), idem_token_new() };
        memcpy(&source, random, sizeof source);
    }
    return idem_derived_key(idem_alloc(call, IDEM_DERIVED_KEY_SIZE), &source, step);
}

#define DECLARE_AND_RETURN(status) \
    va_list arguments; \
    va_start(arguments, format); \
    idem_error_vset(&call->error, code, format, arguments); \
    va_end(arguments); \
    call->submitted = false; \
    call->declared = (status); \
    return status

idem_status idem_reject(idem_call *call, int code, const char *format, ...)
{
    DECLARE_AND_RETURN(IDEM_ERR_REJECTED);
}

idem_status idem_fail(idem_call *call, int code, const char *format, ...)
{
    DECLARE_AND_RETURN(IDEM_ERR_FAILED);
}

idem_status idem_abandon(idem_call *call, int code, const char *format, ...)
{
    DECLARE_AND_RETURN(IDEM_ERR_ABANDONED);
}

idem_status idem_defer(idem_call *call)
{
    call->deferred = true;
    return IDEM_DEFERRED;
}

void idem_finish(idem_call *call, idem_status status)
{
    /* It may be passing on the reply to what it submitted, which says nothing of itself. */
    if (call->submitted && call->declared != IDEM_ERR_ABANDONED)
        call->declared = IDEM_OK;
    call->status = status;
    idem_attempt_finish(call->owner.attempt);
}
