/* --list, for people and for programs. */
#include "base/json.h"
#include "emit/emit.h"

#include <inttypes.h>
#include <string.h>

enum { COLUMNS = 5 };

static const char *key_of(const command *of)
{
    if (of->identity.key_function)
        return format("%s()", of->identity.key_function->name);
    const char *text = NULL;
    LIST_FOREACH (const field, key, of->identity.keys)
        text = text ? format("%s,%s", text, key->path) : key->path;
    return text ? text : "-";
}

static const char *ttl_of(const annotation *ttl, const char *otherwise)
{
    return ttl ? format("%" PRId64, *ttl->constants->values.items[0]) : otherwise;
}

static void add_row(text_list *cells, const char *const row[COLUMNS])
{
    for (size_t i = 0; i < COLUMNS; i++)
        LIST_APPEND(*cells, row[i]);
}

#define ADD_ROW(cells, ...) add_row(&(cells), (const char *[]){ __VA_ARGS__ })

static void emit_table(FILE *out, const char *before, text_list cells)
{
    fputs(before, out);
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

void emit_list(FILE *out, const plan *from)
{
    text_list commands = { 0 };
    ADD_ROW(commands, "COMMAND", "STRATEGY", "HANDLER", "TTL", "KEY");
    LIST_FOREACH (const command, each, from->commands)
        ADD_ROW(commands, each->name, strategy_words[each->strategy], each->handler->name,
                ttl_of(each->ttl, each->layout ? "default" : "-"), key_of(each));
    text_list handlers = { 0 };
    ADD_ROW(handlers, "ID", "CONSUMER", "HANDLER", "EVENT", "GUARANTEE");
    LIST_FOREACH (const event_handler, each, from->event_handlers)
        ADD_ROW(handlers, each->id, each->consumer, each->function->name,
                each->event ? each->event->name : "-", guarantee_words[each->guarantee]);
    text_list routes = { 0 };
    ADD_ROW(routes, "ROUTE", "KEY", "HANDLER", "TTL", "KEEP");
    LIST_FOREACH (const route, each, from->routes)
        ADD_ROW(routes, each->text, each->key, each->function->name,
                ttl_of(each->command ? each->command->ttl : each->ttl, "default"),
                each->command ? "-"
                : each->keep  ? each->keep
                              : "default");

    emit_table(out, "", commands);
    if (from->event_handlers.count > 0)
        emit_table(out, "\n", handlers);
    if (from->routes.count > 0)
        emit_table(out, "\n", routes);
}

static void emit_json_member(FILE *out, const char *name, const char *text)
{
    fprintf(out, "\"%s\": ", name);
    if (text)
        idem_json_write_string(out, idem_text(text));
    else
        fputs("null", out);
    fputs(", ", out);
}

static void emit_json_fields(FILE *out, const char *name, const field_list *fields)
{
    fprintf(out, "\"%s\": [", name);
    LIST_FOREACH (const field, each, *fields) {
        idem_json_write_string(out, idem_text(each->name));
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
        emit_json_member(out, "recovery", each->recovery ? each->recovery->name : NULL);
        emit_json_fields(out, "labels", &each->labels);
        fprintf(out, "\"durable\": %s, ", each->durable ? "true" : "false");
        emit_json_fields(out, "keys", &each->identity.keys);
        emit_json_fields(out, "scopes", &each->identity.scopes);
        fprintf(out, "\"ttl_s\": %s, \"rerun\": %s, \"transactional\": %s}%s\n",
                ttl_of(each->ttl, "null"), each->rerun ? "true" : "false",
                each->transactional ? "true" : "false", each_at[1] ? "," : "");
    }
    if (from->event_handlers.count > 0)
        fputs("], \"event_handlers\": [\n", out);
    LIST_FOREACH (const event_handler, each, from->event_handlers) {
        fputs("  {", out);
        emit_json_member(out, "id", each->id);
        emit_json_member(out, "consumer", each->consumer);
        emit_json_member(out, "handler", each->function->name);
        emit_json_member(out, "event", each->event ? each->event->name : NULL);
        fprintf(out, "\"guarantee\": \"%s\"}%s\n", guarantee_words[each->guarantee],
                each_at[1] ? "," : "");
    }
    if (from->routes.count > 0)
        fputs("], \"routes\": [\n", out);
    LIST_FOREACH (const route, each, from->routes) {
        fputs("  {", out);
        emit_json_member(out, "pattern", each->text);
        emit_json_member(out, "key", each->key);
        emit_json_member(out, "handler", each->function->name);
        emit_json_member(out, "keep", each->keep);
        if (each->command)
            emit_json_member(out, "command", each->command->name);
        fprintf(out, "\"ttl_s\": %s, \"rerun\": %s}%s\n", ttl_of(each->ttl, "null"),
                each->rerun ? "true" : "false", each_at[1] ? "," : "");
    }
    fputs("]}\n", out);
}
