/* Reads each IDEM_ROUTE, whose argument is "<pattern>\n<options, each followed by a comma>". */
#include "base/text.h"
#include "check/checks.h"

#include <stdlib.h>
#include <string.h>

static const char *const key_words[] = { "required", "optional", "forwarded", NULL };
static const char *const speed_words[] = { "slow", "quick", NULL };

static void read_status(route *into, idem_span value)
{
    const char *const text = copy_text(value.at, value.size);
    if (value.size == 3 && *text == '2' && strspn(text, "0123456789") == 3) {
        into->status = (int)strtol(text, NULL, 10);
        return;
    }
    report(into->place, "bad-route-option", "'status' cannot be %s", *text ? text : "empty");
    advise(into->place, "write a number from 200 to 299; a rejection's status is its code");
}

static void read_keep(route *into, idem_span value)
{
    const bool quoted = value.size > 2 && value.at[0] == '"' && value.at[value.size - 1] == '"';
    into->keep = quoted ? copy_text(value.at + 1, value.size - 2) : "?";
    idem_http_statuses statuses;
    const char *const fault = idem_http_statuses_read(&statuses, into->keep);
    if (fault) {
        report(into->place, "bad-route-option", "'keep' cannot be %s",
               value.size > 0 ? copy_text(value.at, value.size) : "empty");
        advise(into->place, "it %s, in one pair of quotes", fault);
    }
}

static void read_option(route *into, idem_span option)
{
    const char *const whole = copy_text(option.at, option.size);
    const idem_span before = idem_span_trim(idem_span_cut(&option, '='));
    const char *const name = copy_text(before.at, before.size);
    const char **const word = is_one_of(whole, key_words)     ? &into->key
                              : is_one_of(whole, speed_words) ? &into->speed
                                                              : NULL;
    const bool is_keep = equal(name, "keep");
    if (!word && !is_keep && !equal(name, "status")) {
        report(into->place, "unknown-route-option", "IDEM_ROUTE has no option '%s'", whole);
        advise(into->place,
               "it takes required, optional or forwarded; slow or quick; "
               "keep = \"...\"; and status = 2xx. IDEM_TTL and IDEM_RERUN go beside it");
    } else if (word ? *word != NULL : is_keep ? into->keep != NULL : into->status != 0) {
        report(into->place, "bad-route-option", "'%s' is at odds with an earlier option", whole);
        advise(into->place, "remove one of the two");
    } else if (word) {
        *word = whole;
    } else if (is_keep) {
        read_keep(into, idem_span_trim(option));
    } else {
        read_status(into, idem_span_trim(option));
    }
}

static void refuse_option(const route *of, const char *problem, const char *fix)
{
    report(of->place, "bad-route-option", "%s", problem);
    advise(of->place, "%s", fix);
}

static void settle_function_options(route *of)
{
    of->is_slow = of->speed && equal(of->speed, "slow");
    if (equal(of->key, "forwarded") && (of->keep || of->ttl || of->rerun))
        refuse_option(of, "a route that forwards its key stores nothing",
                      "remove keep, IDEM_TTL and IDEM_RERUN; set those on the command");
    if (of->status)
        refuse_option(of, "'status' is for a route on a command",
                      "remove it, and give the status to idem_http_finish()");
    if (of->is_slow && !of->is_bound)
        refuse_option(of, "idem cannot call this function, so 'slow' has no effect",
                      "remove it, or declare the function as an idem_http_handler");
}

static void settle_command_options(route *of)
{
    of->is_slow = !of->speed || equal(of->speed, "slow");
    if (!of->status)
        of->status = of->command->result ? 200 : 204;
    if (!equal(of->key, "required") || of->keep)
        refuse_option(
            of, format("'%s' has no effect on a route on a command", of->keep ? "keep" : of->key),
            "remove it; the key is required, and the handler decides what is recorded");
    if (of->command->result && (of->status == 204 || of->status == 205))
        refuse_option(of, format("a %d has no body, so the result would be lost", of->status),
                      "choose another status, or remove the handler's result");
    if (!of->is_slow && of->command->transactional)
        refuse_option(of, "a transaction waits for the database, so it cannot be 'quick'",
                      "remove the option");
}

/* False if the pattern is unfit to compare with others. */
static bool read_route(route *into, const char *argument)
{
    const char *const line_break = strrchr(argument, '\n'); /* absent if a NUL cut it short */
    into->text = copy_text(argument, line_break ? (size_t)(line_break - argument) : 0);
    for (idem_span list = idem_span_of(line_break ? line_break + 1 : ""); list.size > 0;)
        read_option(into, take_option(&list));
    if (!into->key)
        into->key = "required";
    if (into->command)
        settle_command_options(into);
    else
        settle_function_options(into);

    const char *const fault = idem_http_pattern_read(&into->pattern, into->text);
    if (fault) {
        report(into->place, fault == idem_http_safe_method_fault ? "safe-method" : "bad-route",
               "%s cannot be protected", c_string(into->text));
        advise(into->place, "the pattern %s", fault);
    }
    return !fault;
}

/* Routes of one function may share their records, as an old path and a new one do. */
static void name_route(route *of, const annotation *mark, table *owners)
{
    of->name = mark && *mark->argument ? mark->argument : NULL;
    idem_http_pattern stored;
    const char *const fault = idem_http_name_read(&stored, &of->pattern, of->name);
    if (fault && mark) {
        report(mark->place, "bad-name", "this cannot be the stored name of %s", c_string(of->text));
        advise(mark->place, "the name %s", fault);
        return;
    }
    for (unsigned i = 0; i < IDEM_HTTP_METHODS; i++) {
        if (!(of->pattern.methods & 1U << i))
            continue;
        char *const name =
            allocate(strlen(of->text) + (of->name ? strlen(of->name) : 0) + IDEM_HTTP_NAME_SPARE);
        idem_http_name_write(name, &stored, i);
        const route *const other = table_add(owners, name, of);
        if (!other) {
            LIST_APPEND(of->stored_names, name);
        } else if (other->function != of->function && (other->name || of->name)) {
            report(of->place, "duplicate-name", "two routes have the stored name %s",
                   c_string(name));
            advise(other->place, "the other is here; put both routes on one function, or give one "
                                 "another IDEM_NAME");
            return;
        }
    }
}

static bool is_http_handler(const function *of)
{
    const c_type *const *const parameters = of->parameters.items;
    return of->returns->kind == TYPE_VOID && !of->is_variadic && of->parameters.count == 2 &&
           parameters[0]->kind == TYPE_POINTER && parameters[0]->target->kind == TYPE_VOID &&
           !parameters[0]->target->is_const &&
           points_to_struct(parameters[1], "idem_http_exchange") &&
           !parameters[1]->target->is_const;
}

/* A route on a command stores nothing of its own, so these belong on the struct. */
static void refuse_on_handler(const annotation *mark)
{
    if (!mark)
        return;
    report(mark->place, "bad-route-option", "%s has no effect on a route on a command",
           macro_of(mark));
    advise(mark->place, "its record is the command's, so write this after that 'struct'");
}

static void check_function(plan *into, const function *of, table *owners)
{
    const bool is_handler = FIND(of, HANDLER);
    const command *const served = is_handler ? command_among_parameters(of) : NULL;
    const annotation *const name = USE(of, NAME);
    const annotation *const ttl = check_ttl(&of->annotations);
    const bool rerun = USE(of, RERUN);
    if (is_handler) {
        refuse_on_handler(name);
        refuse_on_handler(ttl);
    }
    LIST_FOREACH (annotation, mark, of->annotations) {
        if (mark->kind != ANNOTATION_ROUTE)
            continue;
        mark->used = true;
        if (FIND(of, EVENT_HANDLER))
            report_conflict(mark, FIND(of, EVENT_HANDLER));
        if (is_handler && (!served || served->handler != of))
            continue; /* the handler has an error of its own */
        route *const found = NEW(
            route, .place = mark->place, .function = of, .is_bound = is_http_handler(of),
            .ttl = ttl, .rerun = rerun && !served, .serial = into->routes.count, .command = served);
        if (!read_route(found, mark->argument))
            continue;
        name_route(found, served ? NULL : name, owners);
        if (served)
            check_route_fields(found);
        LIST_APPEND(into->routes, found);
    }
}

static int by_path(const void *left, const void *right)
{
    const route *const a = *(const route *const *)left;
    const route *const b = *(const route *const *)right;
    const int order = idem_http_pattern_compare(&a->pattern, &b->pattern);
    return order != 0 ? order : (a->serial > b->serial) - (a->serial < b->serial);
}

/* The routes are sorted, so those of one path are neighbours. */
static void check_twins(const plan *into)
{
    for (size_t i = 1; i < into->routes.count; i++) {
        const route *const later = into->routes.items[i];
        for (size_t j = i; j-- > 0;) {
            const route *const earlier = into->routes.items[j];
            if (idem_http_pattern_compare(&earlier->pattern, &later->pattern) != 0)
                break;
            if (earlier->pattern.methods & later->pattern.methods) {
                report(later->place, "duplicate-route", "%s matches the same requests as %s",
                       c_string(later->text), c_string(earlier->text));
                advise(earlier->place, "the other is here; keep one of the two");
                break;
            }
        }
    }
}

void check_routes(plan *into)
{
    table owners = { 0 };
    LIST_FOREACH (const function, each, into->model->functions)
        if (FIND(each, ROUTE))
            check_function(into, each, &owners);
    LIST_SORT(into->routes, by_path);
    check_twins(into);
}
