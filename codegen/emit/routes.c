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
    fputs("    },\n", out);
}

void emit_route_definitions(FILE *out, const plan *from, const unit *names)
{
    if (from->routes.count == 0)
        return;
    fputs("\n/* The routes */\n\n", out);
    LIST_FOREACH (const route, each, from->routes)
        if (each->ttl)
            emit_constants_check(out, each->ttl);
    fprintf(out, "const idem_http_route %s_routes[%s_route_count] = {\n", names->prefix,
            names->prefix);
    LIST_FOREACH (const route, each, from->routes)
        emit_route(out, each);
    fputs("};\n", out);
}
