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
static bool is_near_miss(const char *name)
{
    static const char wanted[] = "idempotencykey";
    enum { LENGTH = sizeof wanted - 1, EDITS_MAX = 2 };
    if (strcasestr(name, "idem_key") || strcasestr(name, "idemkey") ||
        strcasestr(name, "idemp_key") || strcasestr(name, "idempotency"))
        return true;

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

static bool has_key_function_signature(const function *of, const command *owner)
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

/* Such a function can only have been meant for a command, but does not say which. */
static bool takes_anything(const function *of)
{
    if (of->parameters.count == 0)
        return of->is_variadic;
    const c_type *const first = of->parameters.items[0];
    return first->kind == TYPE_POINTER && first->target->kind == TYPE_VOID;
}

void check_key_functions(const plan *into)
{
    LIST_FOREACH (const function, each, into->model->functions) {
        if (!has_key_function_name(each) || each->annotations.count > 0)
            continue;
        command *const owner = command_among_parameters(each);
        if (owner)
            adopt(each, owner);
        else if (takes_anything(each))
            report_signature(each, "COMMAND");
    }
    LIST_FOREACH (const function, each, into->model->functions) {
        const command *const owner = command_among_parameters(each);
        if (!owner || owner->identity.key_function || each->annotations.count > 0 ||
            !is_string(each->returns) || !is_near_miss(each->name))
            continue;
        report(each->place, "key-function-name",
               "'%s' looks like a key function, but would never "
               "be called",
               each->name);
        advise(each->place, "name it '%s" SUFFIX "', or something less alike",
               record_name(owner->record));
    }
}

void reserve_key_functions(const plan *into, command *of)
{
    const table *const declared = &into->model->places_by_name;
    const char *const usual = format("%s" SUFFIX, record_name(of->record));
    const place *const taken = table_find_text(declared, usual);
    const function *const namesake = table_find_text(&into->model->functions_by_name, usual);
    if (!taken) {
        of->reserved_key_function = usual;
    } else if (!namesake || !takes_anything(namesake)) {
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
        format("%s" SUFFIX, of->handler->name),
        of->record->tag ? format("%s" SUFFIX, of->record->tag) : usual,
    };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (!equal(others[i], usual) && !table_find_text(declared, others[i]))
            LIST_APPEND(of->other_key_functions, others[i]);
}
