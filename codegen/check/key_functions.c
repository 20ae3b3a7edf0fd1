/* Key functions carry no annotation, so anything close to one is treated with suspicion. */
#include "base/text.h"
#include "check/checks.h"

#include <ctype.h>
#include <string.h>

#define KEY_FUNCTION "idempotency_key"
#define SUFFIX "_" KEY_FUNCTION

static bool has_key_function_name(const function *candidate)
{
    return equal(candidate->name, KEY_FUNCTION) || ends_with(candidate->name, SUFFIX);
}

/* Whether some part of `name` is within two edits of the right one, case and "_" aside. */
static bool is_misspelt(const char *name)
{
    static const char wanted[] = "idempotencykey";
    enum { LENGTH = sizeof wanted - 1, EDITS_MAX = 2 };
    unsigned edits[LENGTH + 1];
    for (unsigned i = 0; i <= LENGTH; i++)
        edits[i] = i;
    for (; *name && edits[LENGTH] > EDITS_MAX; name++) {
        if (*name == '_')
            continue;
        unsigned diagonal = 0;
        for (unsigned i = 1; i <= LENGTH; i++) {
            const unsigned replaced = diagonal + (tolower((unsigned char)*name) != wanted[i - 1]);
            const unsigned skipped = 1 + (edits[i] < edits[i - 1] ? edits[i] : edits[i - 1]);
            diagonal = edits[i];
            edits[i] = replaced < skipped ? replaced : skipped;
        }
    }
    return edits[LENGTH] <= EDITS_MAX;
}

static bool is_abbreviated(const char *name)
{
    return strcasestr(name, "idem_key") || strcasestr(name, "idemkey") ||
           strcasestr(name, "idemp_key") || strcasestr(name, "idempotency");
}

command *command_among_parameters(const function *of)
{
    LIST_FOREACH (const c_type, parameter, of->parameters) {
        const c_type *type = parameter;
        while (type->target)
            type = type->target;
        if (type->record && type->record->command)
            return type->record->command;
    }
    return NULL;
}

bool has_key_function_signature(const function *of, const command *owner)
{
    const size_t count = of->parameters.count;
    return is_string(of->returns) && of->returns->target->is_const && !of->is_variadic &&
           (count == 1 || (count == 2 && points_to_struct(of->parameters.items[1], "idem_call"))) &&
           pointed_record(of->parameters.items[0]) == owner->record &&
           of->parameters.items[0]->target->is_const;
}

static void report_signature(const function *wrong, const char *type)
{
    report(wrong->place, "key-function-signature",
           "'%s' has the name of a key function, but not "
           "the signature",
           wrong->name);
    advise(wrong->place,
           "declare it 'const char *%s(const %s *)', with an 'idem_call *' after "
           "that if it needs one; or rename it",
           wrong->name, type);
}

static void adopt(const function *found, command *owner)
{
    if (!has_key_function_signature(found, owner))
        report_signature(found, record_spelling(owner->record));
    if (owner->identity.key_function) {
        report(found->place, "two-key-functions", "'%s' has two key functions",
               record_name(owner->record));
        advise(owner->identity.key_function->place, "the other is here; keep one of the two");
    } else {
        owner->identity.key_function = found;
    }
}

static bool is_keyless(const command *of)
{
    return !of->record->key && !of->identity.key_function;
}

static const char *usual_name(const command *of)
{
    return format("%s" SUFFIX, record_name(of->record));
}

/* Such as pay_set_idempotency_key(), which can be left alone once the command has a key. */
static bool is_accessor(const function *of, const command *owner)
{
    return !is_string(of->returns) && !equal(of->name, KEY_FUNCTION) &&
           !equal(of->name, usual_name(owner));
}

/* Such a function may have been meant for a command, but does not say which. */
static bool takes_anything(const function *of)
{
    if (of->parameters.count == 0)
        return of->is_variadic;
    const c_type *const first = of->parameters.items[0];
    return first->kind == TYPE_POINTER && first->target->kind == TYPE_VOID;
}

/* `keyless` has the commands that have no key, by their C names. */
static void check_named_right(const function *of, command *owner, const table *keyless)
{
    const record *const first = first_pointed_record(of);
    if (owner) {
        if (is_accessor(of, owner) && is_keyless(owner))
            adopt(of, owner);
    } else if (keyless->count > 0 && takes_anything(of)) {
        report_signature(of, "COMMAND");
    } else if (first && !first->is_complete) { /* `struct pay`, where `pay` is only a typedef */
        command *const meant = table_find(keyless, first->tag);
        if (meant)
            adopt(of, meant);
    }
}

static void check_named_wrong(const function *of, const command *owner, const table *keyless)
{
    const bool gives_text = is_string(of->returns);
    const bool is_needed = owner
                               ? is_keyless(owner) || (gives_text && !owner->identity.key_function)
                               : keyless->count > 0 && gives_text && takes_anything(of);
    if (!is_needed || !(is_misspelt(of->name) || (gives_text && is_abbreviated(of->name))))
        return;
    report(of->place, "key-function-name",
           "'%s' looks like a key function, but would never be called", of->name);
    advise(of->place, "name it '%s', or something less alike",
           owner ? usual_name(owner) : "COMMAND" SUFFIX);
}

/* Key fields pass to the struct that holds theirs, so a key function may be expected to. */
static void inherit_key_functions(const model *source)
{
    LIST_FOREACH (record, holder, source->records)
        LIST_FOREACH (const member, each, holder->members)
            if (!holder->key_function && is_plain_struct(each))
                holder->key_function = each->type->record->key_function;
}

void check_key_functions(plan *into)
{
    const model *const source = into->model;
    LIST_FOREACH (const function, each, source->functions) {
        if (!has_key_function_name(each) || each->annotations.count > 0)
            continue;
        command *const owner = command_among_parameters(each);
        if (owner && !is_accessor(each, owner))
            adopt(each, owner);
        if (first_pointed_record(each) && is_string(each->returns))
            first_pointed_record(each)->key_function = each;
    }
    inherit_key_functions(source);

    table keyless = { 0 };
    LIST_FOREACH (const record, each, source->records)
        if (each->command && each->command->handler && is_keyless(each->command))
            table_add(&keyless, record_name(each), each->command);
    LIST_FOREACH (const function, each, source->functions)
        if (each->annotations.count == 0 && has_key_function_name(each))
            check_named_right(each, command_among_parameters(each), &keyless);
    LIST_FOREACH (const function, each, source->functions)
        if (each->annotations.count == 0 && !has_key_function_name(each))
            check_named_wrong(each, command_among_parameters(each), &keyless);
    if (keyless.count > 0)
        find_unseen_key_functions(into);
}

/* "pay" for pay_t or pay_cmd. */
static const char *stem_of(const char *type)
{
    static const char *const endings[] = { "_t", "_s", "_cmd", "_command" };
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (ends_with(type, endings[i]) && !equal(type, endings[i]))
            return copy_text(type, strlen(type) - strlen(endings[i]));
    return type;
}

void reserve_key_functions(const plan *into, command *of)
{
    const table *const declared = &into->model->places_by_name;
    const char *const usual = usual_name(of);
    const place *const taken = table_find(declared, usual);
    const function *const namesake = table_find(&into->model->functions_by_name, usual);
    if (!taken) {
        of->reserved_key_function = usual;
    } else if (!namesake || !takes_anything(namesake) || !is_keyless(of)) {
        report(*taken, "key-function-signature", "'%s' is not a key function for '%s'", usual,
               record_name(of->record));
        advise(*taken, "declare it 'const char *%s(const %s *)', or rename it", usual,
               record_spelling(of->record));
    }
    if (of->strategy != IDEM_STRATEGY_NONE || !of->handler)
        return;

    /* Missing one here would leave the command unprotected, so cast the net wider. */
    const char *const others[] = {
        KEY_FUNCTION,
        format("%s" SUFFIX, stem_of(record_name(of->record))),
        format("%s" SUFFIX, of->handler->name),
        of->record->tag ? format("%s" SUFFIX, of->record->tag) : usual,
    };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (!equal(others[i], usual) && !table_find(declared, others[i]))
            LIST_APPEND(of->other_key_functions, others[i]);
}
