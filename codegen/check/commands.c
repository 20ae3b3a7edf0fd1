/* Pairs each command with its handler, and settles its strategy. */
#include "base/text.h"
#include "check/checks.h"

#include <string.h>

typedef LIST(command) command_list;

static command_list find_commands(const model *source)
{
    command_list found = { 0 };
    LIST_FOREACH (record, each, source->records) {
        if (each->command || !USE(each, COMMAND))
            continue;
        const char *const name = stored_name(&each->annotations, record_name(each));
        const annotation *const ttl = check_ttl(&each->annotations);
        if (!check_named(each, "command"))
            continue;
        each->command = NEW(command, .record = each, .name = name, .ttl = ttl);
        LIST_APPEND(found, each->command);
    }
    return found;
}

static void adopt_handler(const function *handler)
{
    const record *const payload =
        has_handler_signature(handler) ? pointed_record(handler->parameters.items[1]) : NULL;
    command *const owner = payload ? payload->command : command_among_parameters(handler);
    const bool rerun = USE(handler, RERUN);
    const bool durable = USE(handler, DURABLE);
    const bool transactional = USE(handler, TRANSACTIONAL);

    if (!payload) {
        report(handler->place, "handler-signature", "'%s' does not have a handler's signature",
               handler->name);
        advise(handler->place,
               "declare it 'idem_status %s(idem_call *, const %s *, RESULT *)', where RESULT is a "
               "struct; leave that out if there is none",
               handler->name, owner ? record_spelling(owner->record) : "COMMAND");
    } else if (!owner) {
        report(handler->place, "not-a-command", "'%s' handles a struct that is not a command",
               handler->name);
        advise(payload->place.file ? payload->place : handler->place, "%s",
               FIND(payload, EVENT)
                   ? "this is an event, so mark its handler IDEM_EVENT_HANDLER instead"
                   : "write IDEM_COMMAND after 'struct' where it is defined");
    }
    if (!owner)
        return;
    if (owner->handler) {
        report(handler->place, "two-handlers", "'%s' has two handlers", record_name(owner->record));
        advise(owner->handler->place, "the other is here; keep one of the two");
        return;
    }
    owner->handler = handler;
    owner->rerun = rerun || durable;
    owner->durable = durable;
    owner->transactional = transactional;
    if (payload && handler->parameters.count == 3)
        owner->result = pointed_record(handler->parameters.items[2]);
}

static void check_needs_key(const command *keyless, const annotation *mark)
{
    if (mark) {
        report(mark->place, "no-key", "%s has no effect, as '%s' has no key", macro_of(mark),
               record_name(keyless->record));
        advise(keyless->record->place,
               "mark a field IDEM_KEY, or declare 'const char *%s_idempotency_key(const %s *)'",
               record_name(keyless->record), record_spelling(keyless->record));
    }
}

static void check_keyless(const command *of)
{
    const function *const inner = of->record->key_function;
    if (inner) {
        report(of->record->place, "unreachable-key",
               "'%s' has no key, though it holds a struct that has a key function",
               record_name(of->record));
        advise(inner->place,
               "call this from 'const char *%s_idempotency_key(const %s *)', or mark the field "
               "IDEM_IGNORE to run without a key",
               record_name(of->record), record_spelling(of->record));
    }
    check_needs_key(of, of->record->scope);
    check_needs_key(of, of->record->label);
    check_needs_key(of, of->ttl);
    check_needs_key(of, FIND(of->record, FORMERLY));
    check_needs_key(of, recovery_mark(of));
    if (of->handler) {
        check_needs_key(of, FIND(of->handler, RERUN));
        check_needs_key(of, FIND(of->handler, TRANSACTIONAL));
    }
}

static void settle_strategy(command *of)
{
    const annotation *const key = of->record->key;
    const function *const key_function = of->identity.key_function;
    of->strategy = key            ? IDEM_STRATEGY_FIELD
                   : key_function ? IDEM_STRATEGY_FUNCTION
                                  : IDEM_STRATEGY_NONE;
    if (key && key_function) {
        report(key_function->place, "two-strategies",
               "'%s' has both a key field and a key function", record_name(of->record));
        advise(key->place, "the field is marked IDEM_KEY here; keep one of the two");
    }
    if (of->strategy == IDEM_STRATEGY_NONE)
        check_keyless(of);
}

bool check_defined(const record *type, place used_at)
{
    if (!type->is_complete) {
        report(used_at, "incomplete-type", "'%s' is not defined", record_spelling(type));
        advise(used_at, "include its definition, or give idem-gen the header that has it");
    }
    return type->is_complete;
}

static void check_result(plan *into, command *of)
{
    if (!of->result || !check_defined(of->result, of->handler->place))
        return;
    if (of->result->is_flexible) {
        report(of->handler->place, "flexible-array",
               "the result '%s' ends in a flexible array, "
               "for which the caller has no room",
               record_name(of->result));
        advise(of->result->place,
               "make the result a struct that holds this one by a pointer with IDEM_OPTIONAL; an "
               "array of one element that never has more takes IDEM_FIXED");
    } else if (of->strategy != IDEM_STRATEGY_NONE) {
        of->result_layout = layout_of(into, of->result);
    }
}

static void check_command(plan *into, command *of)
{
    const char *const type = record_name(of->record);
    if (!of->handler) {
        report(of->record->place, "no-handler", "'%s' has no handler", type);
        advise(of->record->place,
               "declare 'IDEM_HANDLER idem_status NAME(idem_call *, const %s *)', or give idem-gen "
               "the header that does",
               record_spelling(of->record));
    }
    if (!check_defined(of->record, of->record->place))
        return;

    settle_strategy(of);
    if (of->strategy != IDEM_STRATEGY_NONE)
        of->layout = layout_of(into, of->record);
    check_keys(of);
    check_recovery(of);
    check_result(into, of);
    if (!of->identity.key_function)
        reserve_key_functions(into, of);
    for (const typed_call *call = typed_calls; call->verb; call++)
        if (has_typed_call(of, call))
            check_name_is_free(into, format("%s_%s", type, call->verb));
}

static int by_stored_name(const void *left, const void *right)
{
    return strcmp((*(const command *const *)left)->name, (*(const command *const *)right)->name);
}

void check_commands(plan *into)
{
    const command_list found = find_commands(into->model);
    LIST_FOREACH (const function, each, into->model->functions)
        if (USE(each, HANDLER))
            adopt_handler(each);
    find_recovery_functions(into);
    check_key_functions(into);

    table stored_names = { 0 };
    table c_names = { 0 };
    LIST_FOREACH (command, each, found) {
        check_unique(&stored_names, each->name, &each->record->place,
                     "commands have the stored name", "give one another IDEM_NAME");
        if (!each->handler && !is_own(into, each->record->place))
            continue;
        /* `struct a` and a typedef `a` can be two types, yet both would have a_dispatch(). */
        check_unique(&c_names, record_name(each->record), &each->record->place,
                     "commands have the C name", "rename one");
        check_command(into, each);
        LIST_APPEND(into->commands, each);
        LIST_APPEND(into->declared_commands, each);
    }
    LIST_SORT(into->commands, by_stored_name);
}
