/* --list, for people and for programs. */
#include "emit/emit.h"

#include <inttypes.h>
#include <string.h>

enum { COLUMNS = 5 };

static const char *const strategy_words[] = {
    [IDEM_STRATEGY_NONE] = "none",
    [IDEM_STRATEGY_FIELD] = "field",
    [IDEM_STRATEGY_FUNCTION] = "function",
};

static const char *key_of(const command *of)
{
    if (of->identity.key_function)
        return format("%s()", of->identity.key_function->name);
    const char *text = NULL;
    LIST_FOREACH (const field, key, of->identity.keys)
        text = text ? format("%s,%s", text, key->path) : key->path;
    return text ? text : "-";
}

static const char *ttl_of(const command *of)
{
    if (of->ttl)
        return format("%" PRId64, *of->ttl->constants->values.items[0]);
    return of->strategy == IDEM_STRATEGY_NONE ? "-" : "default";
}

void emit_list(FILE *out, const plan *from)
{
    text_list cells = { 0 };
    const char *const titles[COLUMNS] = { "COMMAND", "STRATEGY", "HANDLER", "TTL", "KEY" };
    for (size_t i = 0; i < COLUMNS; i++)
        LIST_APPEND(cells, titles[i]);
    LIST_FOREACH (const command, each, from->commands) {
        const char *const row[COLUMNS] = { each->name, strategy_words[each->strategy],
                                           each->handler->name, ttl_of(each), key_of(each) };
        for (size_t i = 0; i < COLUMNS; i++)
            LIST_APPEND(cells, row[i]);
    }

    size_t widths[COLUMNS] = { 0 };
    for (size_t i = 0; i < cells.count; i++)
        if (strlen(cells.items[i]) > widths[i % COLUMNS])
            widths[i % COLUMNS] = strlen(cells.items[i]);
    for (size_t i = 0; i < cells.count; i++) {
        if (i % COLUMNS == COLUMNS - 1)
            fprintf(out, "%s\n", cells.items[i]);
        else
            fprintf(out, "%-*s  ", (int)widths[i % COLUMNS], cells.items[i]);
    }
}

static void emit_json_text(FILE *out, const char *text)
{
    if (!text) {
        fputs("null", out);
        return;
    }
    fputc('"', out);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ')
            fprintf(out, "\\u%04x", (unsigned)*text);
        else
            fprintf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    }
    fputc('"', out);
}

static void emit_json_member(FILE *out, const char *name, const char *text)
{
    fprintf(out, "\"%s\": ", name);
    emit_json_text(out, text);
    fputs(", ", out);
}

static void emit_json_fields(FILE *out, const char *name, const field_list *fields)
{
    fprintf(out, "\"%s\": [", name);
    LIST_FOREACH (const field, each, *fields) {
        emit_json_text(out, each->name);
        fputs(each_at[1] ? ", " : "", out);
    }
    fputs("], ", out);
}

void emit_json_list(FILE *out, const plan *from)
{
    fputs("{\"commands\": [\n", out);
    LIST_FOREACH (const command, each, from->commands) {
        const function *const key_function = each->identity.key_function;
        fputs("  {", out);
        emit_json_member(out, "name", each->name);
        emit_json_member(out, "type", record_name(each->record));
        emit_json_member(out, "strategy", strategy_words[each->strategy]);
        emit_json_member(out, "handler", each->handler->name);
        emit_json_member(out, "result", each->result ? record_name(each->result) : NULL);
        emit_json_member(out, "key_function", key_function ? key_function->name : NULL);
        emit_json_fields(out, "keys", &each->identity.keys);
        emit_json_fields(out, "scopes", &each->identity.scopes);
        fprintf(out, "\"ttl_s\": %s, \"rerun\": %s, \"transactional\": %s}%s\n",
                each->ttl ? ttl_of(each) : "null", each->rerun ? "true" : "false",
                each->transactional ? "true" : "false", each_at[1] ? "," : "");
    }
    fputs("]}\n", out);
}
