/* The table of HTTP routes. It is plain data, so only the program that uses it needs idem-http. */
#include "base/text.h"
#include "emit/parts.h"

void emit_route_declarations(FILE *out, const plan *from, const unit *names)
{
    if (from->routes.count > 0)
        fprintf(out,
                "\nenum { %s_route_count = %zu };\n"
                "extern const idem_http_route %s_routes[%s_route_count];\n",
                names->prefix, from->routes.count, names->prefix, names->prefix);
}

static void emit_binding(FILE *out, const route *of, const unit *names)
{
    field_list filled = { 0 };
    LIST_FOREACH (field, each, of->parameters)
        LIST_APPEND(filled, each);
    LIST_APPEND(filled, of->key_field);
    if (of->scope_field)
        LIST_APPEND(filled, of->scope_field);
    const char *const role = format("route%zu_fields", of->serial);
    emit_key_fields(out, of->command->layout, &filled, role);
    fprintf(out,
            "static const idem_http_binding idem_route%zu = {\n    .command = &%s,\n"
            "    .fields = idem_%s_%s,\n    .field_count = %zu,\n    .parameter_count = %zu,\n"
            "    .status = %d,\n};\n",
            of->serial, command_descriptor(of->command, names), role, of->command->layout->id,
            filled.count, of->parameters.count, of->status);
}

static void emit_route(FILE *out, const route *of)
{
    fprintf(out, "    {\n        .size = sizeof(idem_http_route),\n        .pattern = %s,\n",
            c_string(of->text));
    if (of->is_bound)
        fprintf(out, "        .handler = %s,\n", of->function->name);
    if (!equal(of->key, "required"))
        fprintf(out, "        .key = IDEM_HTTP_KEY_%s,\n", in_capitals(of->key));
    if (of->rerun)
        fputs("        .rerun = 1,\n", out);
    if (of->ttl)
        fprintf(out, "        .ttl_s = %s,\n", of->ttl->argument);
    if (of->keep)
        fprintf(out, "        .keep = %s,\n", c_string(of->keep));
    if (of->name)
        fprintf(out, "        .name = %s,\n", c_string(of->name));
    if (of->is_slow)
        fputs("        .slow = 1,\n", out);
    if (of->command)
        fprintf(out, "        .binding = &idem_route%zu,\n", of->serial);
    fputs("    },\n", out);
}

void emit_route_definitions(FILE *out, const plan *from, const unit *names)
{
    if (from->routes.count == 0)
        return;
    fputs("\n/* The routes */\n\n", out);
    LIST_FOREACH (const route, each, from->routes)
        if (each->command)
            emit_binding(out, each, names);
        else if (each->ttl)
            emit_constants_check(out, each->ttl);
    fprintf(out, "const idem_http_route %s_routes[%s_route_count] = {\n", names->prefix,
            names->prefix);
    LIST_FOREACH (const route, each, from->routes)
        emit_route(out, each);
    fputs("};\n", out);
}
