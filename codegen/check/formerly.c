/* Reads IDEM_FORMERLY, whose argument is a list such as `key = id, scope = org, without = user`. */
#include "base/text.h"
#include "check/checks.h"

#include <string.h>

enum { FORMERS_MAX = 4 };

/* Reports why an IDEM_FORMERLY cannot take effect. */
static bool refuse(const former *of, const char *problem, const char *fix)
{
    report(of->place, "bad-formerly", "%s", problem);
    advise(of->place, "%s", fix);
    return false;
}

static bool has_path(const field_list *fields, const char *path)
{
    LIST_FOREACH (const field, each, *fields)
        if (equal(each->path, path))
            return true;
    return false;
}

static bool add_field(former *into, const command *owner, field_list *list, const char *path)
{
    field *const found = find_nested_field(owner->layout, path, BY_PATH);
    if (!found)
        return refuse(into, format("'%s' stores no field '%s'", record_name(owner->record), path),
                      "name a field as C does, such as meta.id; it cannot be ignored, behind a "
                      "pointer or in a union. A key function is written with (), as in key = f()");
    if (has_path(&into->identity.keys, path) || has_path(&into->identity.scopes, path) ||
        has_path(&into->without, path))
        return refuse(into, format("'%s' is named twice", path), "name each field once");
    if (list != &into->without)
        check_key_type(found, "IDEM_FORMERLY");
    LIST_APPEND(*list, found);
    return true;
}

static bool add_function(former *into, const plan *in, const command *owner, const char *name)
{
    const function *const found = table_find(&in->model->functions_by_name, name);
    if (into->identity.key_function)
        return refuse(into, "there are two key functions", "name one");
    if (!found || !has_key_function_signature(found, owner))
        return refuse(into, format("'%s' is not declared as a key function", name),
                      format("declare 'const char *%s(const %s *)' in a header that idem-gen reads",
                             name, record_spelling(owner->record)));
    into->identity.key_function = found;
    return true;
}

static const char *without_blanks(idem_span text)
{
    char *const kept = allocate(text.size + 1);
    for (size_t i = 0, length = 0; i < text.size; i++)
        if (text.at[i] != ' ')
            kept[length++] = text.at[i];
    return kept;
}

static bool read_name(former *into, idem_span value)
{
    const bool is_quoted = value.size > 2 && value.at[0] == '"' && value.at[value.size - 1] == '"';
    const char *const name = is_quoted ? copy_text(value.at + 1, value.size - 2) : "";
    if (into->name || strpbrk(name, "\"\\") || !is_stored_name(name))
        return refuse(into, "this cannot be the former stored name",
                      "write name = \"...\" once, with 1 to 255 bytes of UTF-8 and no backslash");
    into->name = name;
    return true;
}

static bool read_option(former *into, const plan *in, const command *owner, idem_span option)
{
    const char *const word = without_blanks(idem_span_cut(&option, '='));
    const char *const value = without_blanks(option);
    if (equal(word, "name"))
        return read_name(into, idem_span_trim(option));
    if (equal(word, "key") && ends_with(value, "()"))
        return add_function(into, in, owner, copy_text(value, strlen(value) - strlen("()")));
    field_list *const list = equal(word, "key")       ? &into->identity.keys
                             : equal(word, "scope")   ? &into->identity.scopes
                             : equal(word, "without") ? &into->without
                                                      : NULL;
    if (!list)
        return refuse(into, format("IDEM_FORMERLY has no option '%s'", word),
                      "it takes key = FIELD, scope = FIELD and without = FIELD, each once for "
                      "every such field; key = FUNCTION(); and name = \"...\"");
    return add_field(into, owner, list, value);
}

static bool read_former(former *into, const plan *in, const command *owner, const char *argument)
{
    for (idem_span list = idem_span_of(argument); list.size > 0;)
        if (!read_option(into, in, owner, take_option(&list)))
            return false;
    if (!into->name)
        into->name = owner->name;
    sort_fields(&into->identity.keys);
    sort_fields(&into->identity.scopes);
    if ((into->identity.keys.count > 0) == (into->identity.key_function != NULL))
        return refuse(into, "the former key must be in fields or come from a function",
                      "give the whole former identity, also what has not changed: key = FIELD for "
                      "each key field or key = FUNCTION(), and scope = FIELD for each scope field");
    return true;
}

/* An id holds no field's name, so the keys of two such identities would be taken for each other. */
static void check_apart(const former *of, const char *name, const identity *other)
{
    if (equal(of->name, name) && have_same_form(&of->identity, other))
        refuse(of, "two identities have one stored name, and as many key and scope fields",
               format("their records could not be told apart; give the command a new stored name, "
                      "as in IDEM_NAME(%s), and write name = \"%s\" here",
                      c_string(format("%s.2", name)), name));
}

static void check_command(const plan *into, command *of, table *owners)
{
    LIST_FOREACH (annotation, mark, of->record->annotations) {
        if (mark->kind != ANNOTATION_FORMERLY)
            continue;
        mark->used = true;
        former *const found = NEW(former, .place = mark->place);
        if (!of->layout || !read_former(found, into, of, mark->argument))
            continue;
        check_apart(found, of->name, &of->identity);
        LIST_FOREACH (const former, earlier, of->formers)
            check_apart(found, earlier->name, &earlier->identity);
        const command *const owner = table_add(owners, found->name, of);
        if (owner && owner != of) {
            report(mark->place, "duplicate-name", "two commands have the stored name %s",
                   c_string(found->name));
            advise(owner->record->place, "the other is here; give it another IDEM_NAME");
        }
        if (of->formers.count == FORMERS_MAX)
            refuse(found, format("there are more than %d former identities", FORMERS_MAX),
                   "remove those whose records have all expired");
        LIST_APPEND(of->formers, found);
    }
}

void check_formers(const plan *into)
{
    table owners = { 0 };
    LIST_FOREACH (command, each, into->declared_commands) {
        if (!FIND(each->record, FORMERLY))
            continue;
        if (owners.count == 0)
            LIST_FOREACH (command, any, into->commands)
                table_add(&owners, any->name, any);
        check_command(into, each, &owners);
    }
}
