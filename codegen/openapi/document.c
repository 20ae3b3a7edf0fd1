#include "openapi/document.h"

#include "base/json.h"

#include <idem/events.h>

#include <stdarg.h>

const char *json_string(const char *text)
{
    idem_buffer quoted = { .arena = &heap };
    idem_json_append_string(&quoted, idem_text(text));
    idem_buffer_append(&quoted, "", 1);
    if (quoted.failed)
        out_of_memory();
    return (const char *)quoted.data;
}

const char *with_item(const char *list, const char *item)
{
    return *list ? format("%s, %s", list, item) : item;
}

static void start_item(document *to, const char *name)
{
    if (to->depth > 0)
        fprintf(to->out, "%s\n%*s", to->has_item ? "," : "", 2 * to->depth, "");
    if (name)
        fprintf(to->out, "%s: ", json_string(name));
    to->has_item = true;
}

static void open_bracket(document *to, const char *name, char bracket)
{
    start_item(to, name);
    fputc(bracket, to->out);
    to->depth++;
    to->has_item = false;
}

static void close_bracket(document *to, char bracket)
{
    to->depth--;
    if (to->has_item)
        fprintf(to->out, "\n%*s", 2 * to->depth, "");
    fprintf(to->out, "%c%s", bracket, to->depth == 0 ? "\n" : "");
    to->has_item = true;
}

void open_object(document *to, const char *name)
{
    open_bracket(to, name, '{');
}

void close_object(document *to)
{
    close_bracket(to, '}');
}

void open_array(document *to, const char *name)
{
    open_bracket(to, name, '[');
}

void close_array(document *to)
{
    close_bracket(to, ']');
}

void put_text(document *to, const char *name, const char *text)
{
    put_json(to, name, "%s", json_string(text));
}

void put_json(document *to, const char *name, const char *pattern, ...)
{
    start_item(to, name);
    va_list arguments;
    va_start(arguments, pattern);
    vfprintf(to->out, pattern, arguments);
    va_end(arguments);
}
