#include "openapi/openapi.h"

#include "base/text.h"
#include "openapi/schemas.h"

/* Bare, or as a Structured Field string. */
#define KEY_PATTERN "^([!#-&(-+\\--~][!#-+\\--~]*|\"([ !#-\\[\\]-~]|\\\\[\"\\\\])+\")$"
enum { KEY_BYTES_MAX = 255 };

#define REPLAYED_HEADER "Idempotent-Replayed"

/* Problems */

static const struct problem {
    const char *status;
    const char *name;
    const char *description;
    bool has_retry_after;
} problems[] = {
    { "400", "BadRequest",
      "The key, a parameter or the body is not valid, so this request has not used the key: "
      "key_missing, key_invalid, parameter_invalid, body_invalid or request_ambiguous.",
      false },
    { "403", "Forbidden", "The server cannot tell whose key this is: scope_missing.", false },
    { "409", "Conflict",
      "A request with this key is still running: in_progress. Retry with the same key.", true },
    { "413", "ContentTooLarge", "The body is too large: body_too_large.", false },
    { "415", "UnsupportedMediaType", "The body is not JSON: media_type_unsupported.", false },
    { "422", "UnprocessableContent", "The key was used for a different request: key_reused.",
      false },
    { "4XX", "Refused",
      "The handler refused the request, with any 4xx status, also those above. A retry gets the "
      "same answer if the code is rejected, and runs again if it is failed.",
      false },
    { "500", "InternalServerError",
      "The request may have taken effect, so do not send it with a new key: outcome_unknown, "
      "unreplayable, response_invalid or internal_error.",
      false },
    { "503", "ServiceUnavailable",
      "Retry with the same key: failed, store_unavailable, overloaded or not_recorded.", true },
};
enum { PROBLEM_COUNT = sizeof problems / sizeof *problems };

static void put_header_reference(document *to, const char *name)
{
    put_json(to, name, "{\"$ref\": \"#/components/headers/%s\"}", name);
}

static void put_problem_response(document *to, const struct problem *of)
{
    open_object(to, of->name);
    put_text(to, "description", of->description);
    open_object(to, "headers");
    if (of->status[0] == '4')
        put_header_reference(to, REPLAYED_HEADER);
    if (of->has_retry_after)
        put_header_reference(to, "Retry-After");
    close_object(to);
    open_object(to, "content");
    put_json(to, "application/problem+json",
             "{\"schema\": {\"$ref\": \"#/components/schemas/idem-Problem\"}}");
    close_object(to);
    close_object(to);
}

static void put_described(document *to, const char *name, const char *keyword, const char *value,
                          const char *description)
{
    open_object(to, name);
    put_text(to, "description", description);
    put_json(to, keyword, "%s", value);
    close_object(to);
}

static void put_problem_schema(document *to)
{
    open_object(to, "idem-Problem");
    put_text(to, "type", "object");
    open_object(to, "properties");
    put_described(to, "type", "type", "\"string\"", "As in RFC 9457.");
    put_described(to, "title", "type", "\"string\"", "The status, in words.");
    put_described(to, "status", "type", "\"integer\"", "The response's status.");
    put_described(to, "code", "type", "\"string\"", "What went wrong, for a program.");
    put_described(to, "detail", "type", "\"string\"", "What went wrong, for a person.");
    put_described(to, "reason", "type", "\"integer\"", "The handler's own code, if it gave one.");
    close_object(to);
    put_json(to, "required", "[\"type\", \"title\", \"status\", \"code\", \"detail\"]");
    close_object(to);
}

static void put_shared_parts(document *to, components *named)
{
    open_object(to, "components");
    open_object(to, "schemas");
    put_components(to, named);
    put_problem_schema(to);
    close_object(to);

    open_object(to, "responses");
    for (size_t i = 0; i < PROBLEM_COUNT; i++)
        put_problem_response(to, &problems[i]);
    close_object(to);

    open_object(to, "headers");
    put_described(to, REPLAYED_HEADER, "schema", "{\"type\": \"string\", \"enum\": [\"true\"]}",
                  "Present if this is the stored answer to an earlier request with the same key.");
    put_described(to, "Retry-After", "schema", "{\"type\": \"integer\", \"minimum\": 0}",
                  "How many seconds to wait before a retry.");
    close_object(to);
    close_object(to);
}

/* Operations */

static void open_parameter(document *to, const char *name, const char *where)
{
    open_object(to, NULL);
    put_text(to, "name", name);
    put_text(to, "in", where);
    put_json(to, "required", "true");
}

static void put_key_parameter(document *to, components *named, const field *key)
{
    open_parameter(to, "Idempotency-Key", "header");
    put_text(to, "description",
             "New for each operation, such as a random UUID, and the same in each of its retries.");
    open_object(to, "schema");
    const shape *const of = key->shape;
    if (of->kind == IDEM_KIND_STRING || of->kind == IDEM_KIND_TEXT || key->count) {
        const bool is_short = of->kind == IDEM_KIND_TEXT && of->type->size <= KEY_BYTES_MAX;
        put_text(to, "type", "string");
        put_text(to, "pattern", KEY_PATTERN);
        put_json(to, "maxLength", "%zu",
                 is_short ? of->type->size - (of->type->size > 1) : KEY_BYTES_MAX);
    } else {
        put_parameter_schema(to, named, key);
    }
    close_object(to);
    close_object(to);
}

/* `path` gives the parameters their names. */
static void put_parameters(document *to, components *named, const route *of,
                           const idem_http_pattern *path)
{
    open_array(to, "parameters");
    field *const *filled = of->parameters.items;
    for (size_t i = 0; i < path->count; i++) {
        const idem_span name = path->segments[i].text;
        if (path->segments[i].kind == IDEM_SEGMENT_LITERAL)
            continue;
        open_parameter(to, copy_text(name.at, name.size), "path");
        if (of->pattern.segments[i].kind == IDEM_SEGMENT_REST)
            put_text(to, "description", "The rest of the path, which may have slashes.");
        open_object(to, "schema");
        put_parameter_schema(to, named, *filled++);
        close_object(to);
        close_object(to);
    }
    put_key_parameter(to, named, of->key_field);
    close_array(to);
}

static void open_json_schema(document *to)
{
    open_object(to, "content");
    open_object(to, "application/json");
    open_object(to, "schema");
}

static void close_json_schema(document *to)
{
    close_object(to);
    close_object(to);
    close_object(to);
}

static void put_responses(document *to, components *named, const route *of)
{
    open_object(to, "responses");
    open_object(to, format("%d", of->status));
    put_text(to, "description", "It took effect, now or at an earlier request with this key.");
    open_object(to, "headers");
    put_header_reference(to, REPLAYED_HEADER);
    close_object(to);
    if (of->command->result_layout) {
        open_json_schema(to);
        put_result_schema(to, named, of->command->result_layout);
        close_json_schema(to);
    }
    close_object(to);
    for (size_t i = 0; i < PROBLEM_COUNT; i++)
        if (of->scope_field || !equal(problems[i].status, "403"))
            put_json(to, problems[i].status, "{\"$ref\": \"#/components/responses/%s\"}",
                     problems[i].name);
    close_object(to);
}

/* Paths */

/* OpenAPI takes paths that differ only in their parameters for one, so the first names them all. */
typedef struct path_item {
    const idem_http_pattern *pattern;
    const route *operations[IDEM_HTTP_METHODS];
} path_item;

static const char *template_of(const idem_http_pattern *pattern, bool with_names)
{
    const char *text = "";
    for (size_t i = 0; i < pattern->count; i++) {
        const idem_segment *const each = &pattern->segments[i];
        const bool is_literal = each->kind == IDEM_SEGMENT_LITERAL;
        text = format(is_literal ? "%s/%.*s" : "%s/{%.*s}", text,
                      is_literal || with_names ? (int)each->text.size : 0, each->text.at);
    }
    return *text ? text : "/";
}

/* A handler's first operation has its name, and the others a number as well. */
static const char *operation_id(table *taken, const route *of)
{
    const char *id = of->function->name;
    for (unsigned number = 2; table_add(taken, id, taken); number++)
        id = format("%s_%u", of->function->name, number);
    return id;
}

static void put_path(document *to, components *named, table *ids, const path_item *path)
{
    open_object(to, template_of(path->pattern, true));
    for (size_t i = 0; i < IDEM_HTTP_METHODS; i++) {
        const route *const of = path->operations[i];
        if (!of)
            continue;
        char *const method = format("%s", idem_http_methods[i]);
        for (char *letter = method; *letter; letter++)
            *letter = idem_lower(*letter);
        open_object(to, method);
        put_text(to, "operationId", operation_id(ids, of));
        put_parameters(to, named, of, path->pattern);
        open_object(to, "requestBody");
        open_json_schema(to);
        put_body_schema(to, named, of);
        close_json_schema(to);
        close_object(to);
        put_responses(to, named, of);
        close_object(to);
    }
    close_object(to);
}

static void put_paths(document *to, components *named, const plan *from)
{
    LIST(path_item) paths = { 0 };
    table by_template = { 0 }, ids = { 0 };
    LIST_FOREACH (const route, each, from->routes) {
        if (!each->command)
            continue;
        path_item *const fresh = NEW(path_item, .pattern = &each->pattern);
        path_item *path = table_add(&by_template, template_of(&each->pattern, false), fresh);
        if (!path)
            LIST_APPEND(paths, path = fresh);
        for (unsigned i = 0; i < IDEM_HTTP_METHODS; i++)
            if (each->pattern.methods & 1U << i && !path->operations[i])
                path->operations[i] = each;
    }
    open_object(to, "paths");
    LIST_FOREACH (const path_item, each, paths)
        put_path(to, named, &ids, each);
    close_object(to);
}

bool has_route_on_command(const plan *from)
{
    LIST_FOREACH (const route, each, from->routes)
        if (each->command)
            return true;
    return false;
}

void write_openapi(FILE *out, const plan *from, const char *title)
{
    document to = { .out = out };
    components named = { 0 };
    open_object(&to, NULL);
    put_text(&to, "openapi", "3.1.0");
    put_json(&to, "info", "{\"title\": %s, \"version\": \"1\"}", json_string(title));
    put_paths(&to, &named, from);
    put_shared_parts(&to, &named);
    close_object(&to);
}
