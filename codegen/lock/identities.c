/* A command's earlier key and scope must be its own still, or an IDEM_FORMERLY's. */
#include "base/text.h"
#include "lock/describe.h"
#include "lock/judge.h"

#include <string.h>

static bool are_parts(const fact *old, const char *option, const field_list *fields)
{
    const text_list parts = values_of(old, option);
    bool same = parts.count == fields->count;
    for (size_t i = 0; same && i < parts.count; i++)
        same = equal(parts.items[i], describe_part(fields->items[i]));
    return same;
}

static bool is_identity(const fact *old, const char *name, const identity *now)
{
    return equal(old->name, name) && are_parts(old, "key", &now->keys) &&
           are_parts(old, "scope", &now->scopes);
}

static bool struct_had(const facts *in, const char *id, const char *dotted_name)
{
    const fact_list fields = find_facts(in, FACT_STRUCT, id);
    LIST_FOREACH (const fact, each, fields) {
        const char *const name = each->words.items[0];
        const char *const type = each->words.items[1];
        if (!*name || !starts_with(dotted_name, name))
            continue;
        const char *const rest = dotted_name + strlen(name);
        if (!*rest || (*rest == '.' && starts_with(type, "struct:") &&
                       struct_had(in, type + strlen("struct:"), rest + 1)))
            return true;
    }
    return false;
}

static bool had_field(const judge *self, const fact *old, const field *of)
{
    return struct_had(self->old, value_of(old, "takes"), of->name) &&
           !has_value(old, "without", of->name);
}

static bool has_field(const field_list *list, const char *name)
{
    LIST_FOREACH (const field, each, *list)
        if (equal(each->name, name))
            return true;
    return false;
}

/* The fields that a retry now fills in, and that the earlier fingerprint did not have. */
static field_list lacked_fields(const judge *self, const fact *old, const command *now)
{
    field_list lacked = { 0 };
    const text_list already = values_of(old, "without");
    LIST_FOREACH (const char, name, already) {
        field *const found = find_nested_field(now->layout, name, BY_STORED_NAME);
        if (found)
            LIST_APPEND(lacked, found);
    }
    const field_list *const lists[] = { &now->identity.scopes, &now->identity.keys };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        LIST_FOREACH (field, each, *lists[i])
            if (!had_field(self, old, each) && !FIND(each->member, DEFAULT) &&
                !has_field(&lacked, each->name))
                LIST_APPEND(lacked, each);
    return lacked;
}

static bool leaves_out_what_is_new(const judge *self, const fact *old, const command *now,
                                   const former *given)
{
    const field_list lacked = lacked_fields(self, old, now);
    LIST_FOREACH (const field, each, lacked)
        if (!has_field(&given->without, each->name))
            return false;
    LIST_FOREACH (const field, each, given->without)
        if (had_field(self, old, each))
            return false;
    return true;
}

/* Adds the fields that were the parts `option`. Returns a part that no field is now, or NULL. */
static const char *find_parts(const fact *old, const char *option, const layout *in,
                              field_list *found)
{
    const text_list parts = values_of(old, option);
    LIST_FOREACH (const char, part, parts) {
        field *same = find_nested_field(in, part, BY_STORED_NAME);
        if (!same)
            same = find_nested_field(in, copy_text(part, strcspn(part, "[")), BY_STORED_NAME);
        if (!same || !equal(describe_part(same), part))
            return part;
        LIST_APPEND(*found, same);
    }
    return NULL;
}

static const char *with_options(const char *text, const char *option, const field_list *fields)
{
    LIST_FOREACH (const field, each, *fields)
        text = format("%s%s%s = %s", text, *text ? ", " : "", option, each->path);
    return text;
}

static const char *advice_for(const judge *self, const fact *old, const command *now, bool replaces)
{
    identity before = { .key_function = value_of(old, "key") ? NULL : now->handler /* any */ };
    const char *lost = find_parts(old, "scope", now->layout, &before.scopes);
    if (lost || (lost = find_parts(old, "key", now->layout, &before.keys)))
        return format("keep the field %s as it was, with IDEM_NAME if you renamed it; a new key "
                      "or scope goes in a field of its own",
                      c_string(lost));

    const bool needs_name = equal(old->name, now->name) && have_same_form(&before, &now->identity);
    const char *text =
        needs_name || !equal(old->name, now->name) ? format("name = \"%s\"", old->name) : "";
    text = with_options(with_options(text, "scope", &before.scopes), "key", &before.keys);
    const char *const function_name = now->identity.key_function
                                          ? now->identity.key_function->name
                                          : format("%s_former_key", record_name(now->record));
    if (before.key_function)
        text = format("%s%skey = %s()", text, *text ? ", " : "", function_name);
    const field_list lacked = lacked_fields(self, old, now);
    text = with_options(text, "without", &lacked);

    return format("write %sIDEM_FORMERLY(%s) %s%s",
                  needs_name ? format("IDEM_NAME(%s) ", c_string(format("%s.2", old->name))) : "",
                  text, replaces ? "instead" : "after 'struct'",
                  before.key_function && !now->identity.key_function
                      ? format(", and declare the former key function as %s", function_name)
                      : "");
}

void judge_identity(judge *self, const fact *old, const command *now)
{
    breach found = { .name = old->name,
                     .diagnostic = "changed-identity",
                     .at = now->record->place };
    const char *const name = c_string(old->name);
    if (!now->layout) {
        found.problem = format("%s no longer has a key, so every retry would run again", name);
        found.fix = "put its IDEM_KEY or its key function back";
        report_breach(self, &found);
        return;
    }
    if (is_identity(old, now->name, &now->identity))
        return;

    const former *given = NULL;
    LIST_FOREACH (const former, each, now->formers)
        if (is_identity(old, each->name, &each->identity))
            given = each;
    if (given && leaves_out_what_is_new(self, old, now, given))
        return;
    if (given) {
        found.at = given->place;
        found.problem = format("'without' must name just the fields that %s did not have, or a "
                               "retry would be refused",
                               name);
    } else if (old->kind == FACT_FORMERLY) {
        found.problem =
            format("a former key of %s is gone, so a retry from then would run again", name);
    } else {
        found.problem = format("%s has another key or scope, so a retry would run again", name);
    }
    found.fix = advice_for(self, old, now, given);
    report_breach(self, &found);
}
