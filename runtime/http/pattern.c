#include "http/pattern.h"

const char *const idem_http_methods[IDEM_HTTP_METHODS] = { "POST", "PATCH", "PUT", "DELETE" };

enum { POST_AND_PATCH = 1U << 0 | 1U << 1 };

const char idem_http_safe_method_fault[] =
    "names a safe method, which has no effect to protect; use POST, PATCH, PUT or DELETE";

static const char *add_method(idem_http_pattern *pattern, idem_span word)
{
    for (unsigned i = 0; i < IDEM_HTTP_METHODS; i++) {
        if (idem_span_is(word, idem_http_methods[i])) {
            pattern->methods |= 1U << i;
            return NULL;
        }
    }
    if (idem_span_is(word, "GET") || idem_span_is(word, "HEAD") || idem_span_is(word, "OPTIONS") ||
        idem_span_is(word, "TRACE"))
        return idem_http_safe_method_fault;
    return "must be any of POST, PATCH, PUT and DELETE, then a path that starts with '/'";
}

static const char *read_parameter(const idem_http_pattern *pattern, idem_segment *segment)
{
    idem_span name = { segment->text.at + 1, segment->text.size - 2 };
    const bool is_rest = name.size >= 3 && memcmp(name.at + name.size - 3, "...", 3) == 0;
    name.size -= is_rest ? 3 : 0;
    *segment = (idem_segment){ is_rest ? IDEM_SEGMENT_REST : IDEM_SEGMENT_PARAMETER, name };

    idem_span after_name = name;
    if (idem_span_take_token(&after_name).size == 0 || after_name.size > 0)
        return "has a parameter that is not a plain name, such as {id} or {rest...}";
    for (const idem_segment *other = pattern->segments; other < segment; other++)
        if (other->kind != IDEM_SEGMENT_LITERAL && other->text.size == name.size &&
            memcmp(other->text.at, name.at, name.size) == 0)
            return "has two parameters of one name";
    return NULL;
}

/* Another router's syntax would be read as a literal, and leave the route unprotected. */
static const char *check_literal(idem_span text)
{
    if (text.size == 0 || idem_span_is(text, ".") || idem_span_is(text, ".."))
        return "has an empty, '.' or '..' segment";
    for (size_t i = 0; i < text.size; i++) {
        if (text.at[0] == ':' || strchr("{}<>*[]^|", text.at[i]))
            return "has a parameter that is not a whole segment in braces, such as {id}, or "
                   "{rest...} for the rest of the path";
        if ((unsigned char)text.at[i] <= ' ' || strchr("%?#;\\\x7f", text.at[i]))
            return "has a space, a control character or one of % ? # ; \\ in its path";
    }
    return NULL;
}

static const char *add_segment(idem_http_pattern *pattern, idem_span text)
{
    if (pattern->count == IDEM_HTTP_SEGMENTS_MAX)
        return "has more than 32 segments";
    if (pattern->count > 0 && pattern->segments[pattern->count - 1].kind == IDEM_SEGMENT_REST)
        return "goes on after a parameter that takes the rest of the path";
    idem_segment *const segment = &pattern->segments[pattern->count++];
    *segment = (idem_segment){ IDEM_SEGMENT_LITERAL, text };
    const bool braced = text.size >= 2 && text.at[0] == '{' && text.at[text.size - 1] == '}';
    return braced ? read_parameter(pattern, segment) : check_literal(text);
}

/* Remove the blanks and commas that separate a list's words. */
static bool reach_word(idem_span *list)
{
    while (list->size > 0 && (idem_is_blank(list->at[0]) || list->at[0] == ','))
        *list = idem_span_after(*list, 1);
    return list->size > 0;
}

const char *idem_http_pattern_read(idem_http_pattern *pattern, const char *text)
{
    pattern->methods = 0;
    pattern->count = 0;
    idem_span path = idem_span_trim(idem_span_of(text));
    idem_span methods = idem_span_cut(&path, '/');

    const char *fault = NULL;
    while (!fault && reach_word(&methods))
        fault = add_method(pattern, idem_span_take_token(&methods));
    if (!fault && !strchr(text, '/'))
        fault = "has no path; it must start with '/'";
    if (pattern->methods == 0)
        pattern->methods = POST_AND_PATCH;
    while (!fault && path.size > 0)
        fault = add_segment(pattern, idem_span_cut(&path, '/'));
    return fault;
}

size_t idem_http_find_parameter(const idem_http_pattern *in, const idem_segment *parameter)
{
    size_t i = 0;
    for (const idem_segment *each = in->segments; i < in->count; i++, each++)
        if (each->kind == parameter->kind && each->text.size == parameter->text.size &&
            memcmp(each->text.at, parameter->text.at, each->text.size) == 0)
            break;
    return i;
}

static bool has_parameters_of(const idem_http_pattern *pattern, const idem_http_pattern *other)
{
    for (size_t i = 0; i < other->count; i++)
        if (other->segments[i].kind != IDEM_SEGMENT_LITERAL &&
            idem_http_find_parameter(pattern, &other->segments[i]) == pattern->count)
            return false;
    return true;
}

/* A word stands for a path of that word, and then the route's parameters. */
static const char *read_word(idem_http_pattern *stored, const idem_http_pattern *served,
                             idem_span word)
{
    *stored = (idem_http_pattern){ .count = 1, .segments = { { IDEM_SEGMENT_LITERAL, word } } };
    for (size_t i = 0; i < served->count; i++) {
        if (served->segments[i].kind == IDEM_SEGMENT_LITERAL)
            continue;
        if (stored->count == IDEM_HTTP_SEGMENTS_MAX)
            return "has more than 32 segments";
        stored->segments[stored->count++] = served->segments[i];
    }
    return check_literal(word) ? "must be a pattern, or one word such as payments.create" : NULL;
}

const char *idem_http_name_read(idem_http_pattern *stored, const idem_http_pattern *served,
                                const char *name)
{
    if (!name) {
        *stored = *served;
        return NULL;
    }
    const char *const fault = strchr(name, '/')
                                  ? idem_http_pattern_read(stored, name)
                                  : read_word(stored, served, idem_span_trim(idem_span_of(name)));
    if (fault)
        return fault;
    if (__builtin_popcount(stored->methods) != 1 || __builtin_popcount(served->methods) != 1)
        stored->methods = served->methods;
    return has_parameters_of(stored, served) && has_parameters_of(served, stored)
               ? NULL
               : "must have the route's parameters, under the names that they have now";
}

const char *idem_http_stored_method(const idem_http_pattern *stored, unsigned index)
{
    return idem_http_methods[stored->methods & 1U << index
                                 ? index
                                 : (unsigned)__builtin_ctz(stored->methods)];
}

/* Parameters' names are left out, so that renaming one does not orphan the route's records. */
char *idem_http_name_write(char *out, const idem_http_pattern *stored, unsigned index)
{
    char *end = stpcpy(stpcpy(out, idem_http_stored_method(stored, index)), " /");
    for (size_t i = 0; i < stored->count; i++) {
        const idem_segment *const segment = &stored->segments[i];
        end = stpcpy(end, i > 0 ? "/" : "");
        if (segment->kind == IDEM_SEGMENT_LITERAL)
            end = mempcpy(end, segment->text.at, segment->text.size);
        else
            end = stpcpy(end, segment->kind == IDEM_SEGMENT_REST ? "{...}" : "{}");
    }
    *end = '\0';
    return end;
}

static int compare_segments(const idem_segment *a, const idem_segment *b)
{
    if (a->kind != b->kind || a->kind != IDEM_SEGMENT_LITERAL)
        return (int)a->kind - (int)b->kind;
    if (a->text.size != b->text.size)
        return a->text.size < b->text.size ? -1 : 1;
    int order = 0;
    for (size_t i = 0; order == 0 && i < a->text.size; i++)
        order = idem_lower(a->text.at[i]) - idem_lower(b->text.at[i]);
    return order;
}

int idem_http_pattern_compare(const idem_http_pattern *a, const idem_http_pattern *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++) {
        const int order = compare_segments(&a->segments[i], &b->segments[i]);
        if (order != 0)
            return order;
    }
    return (int)a->count - (int)b->count;
}

static bool change_statuses(idem_http_statuses *statuses, idem_span word)
{
    if (word.size != 4 || !strchr("+-", word.at[0]) || word.at[1] < '2' || word.at[1] > '5')
        return false;
    size_t first = 100 * (size_t)(word.at[1] - '0');
    size_t count = 100;
    if (idem_is_digit(word.at[2]) && idem_is_digit(word.at[3])) {
        first += 10 * (size_t)(word.at[2] - '0') + (size_t)(word.at[3] - '0');
        count = 1;
    } else if (!idem_span_is(idem_span_after(word, 2), "xx")) {
        return false;
    }
    memset(&statuses->signs[first], word.at[0], count);
    return true;
}

const char *idem_http_statuses_read(idem_http_statuses *statuses, const char *text)
{
    *statuses = (idem_http_statuses){ 0 };
    for (idem_span list = idem_span_of(text ? text : ""); reach_word(&list);)
        if (!change_statuses(statuses, idem_span_take_token(&list)))
            return "must list statuses from 200 to 599 to add or remove, such as \"+5xx -404\"";
    return NULL;
}
