/* Every stored name of the earlier build must still lead to its records. */
#include "base/text.h"
#include "lock/judge.h"

#include <string.h>

/* A command, event, handler or route of this build. */
typedef struct subject {
    const char *name;
    place place;
    const char *likeness; /* what a rename would leave as it was */
    const command *command;
    const event *event;
    const event_handler *handler;
    const route *route;
} subject;

typedef struct subjects {
    fact_kind kind;
    table by_name;
    LIST(subject) added;
    table added_by_likeness;
} subjects;

static const char *field_names(const layout *of)
{
    const char *text = "";
    LIST_FOREACH (const field, each, of->fields)
        text = format("%s\n%s", text, each->name);
    return text;
}

static const char *old_likeness(const judge *self, const fact *of)
{
    if (of->kind == FACT_ROUTE)
        return file_name(of->name);
    const char *const type = value_of(of, of->kind == FACT_EVENT ? "holds" : "takes");
    if (of->kind == FACT_HANDLER)
        return type ? type : "";
    const char *text = "";
    const fact_list fields = find_facts(self->old, FACT_STRUCT, type);
    LIST_FOREACH (const fact, each, fields)
        text = format("%s\n%s", text, each->words.items[0]);
    return text;
}

static void add_subject(const judge *self, subjects *to, subject *found)
{
    table_add(&to->by_name, found->name, found);
    if (find_facts(self->old, to->kind, found->name).count > 0)
        return;
    if (found->command && !found->command->layout)
        return;
    if (!found->likeness)
        found->likeness =
            field_names(found->command ? found->command->layout : found->event->layout);
    LIST_APPEND(to->added, found);
    table_add(&to->added_by_likeness, found->likeness, found);
}

/* A stored name has no names for its parameters; IDEM_NAME needs those that the route has now. */
static const char *route_as_named(const char *name, const route *heir)
{
    const char *text = "";
    size_t next = 0;
    for (const char *brace; (brace = strchr(name, '{')); name = brace + 1) {
        while (heir && next < heir->pattern.count &&
               heir->pattern.segments[next].kind == IDEM_SEGMENT_LITERAL)
            next++;
        const idem_span parameter = heir && next < heir->pattern.count
                                        ? heir->pattern.segments[next++].text
                                        : idem_span_of("NAME");
        text = format("%s%.*s{%.*s", text, (int)(brace - name), name, (int)parameter.size,
                      parameter.at);
    }
    return format("%s%s", text, name);
}

static void report_gone(judge *self, const fact *old, const subjects *now)
{
    static const struct {
        const char *noun;
        const char *harm;
    } kinds[] = {
        [FACT_COMMAND] = { "command", "a retry would run again" },
        [FACT_FORMERLY] = { "former command", "a retry would run again" },
        [FACT_EVENT] = { "event", "those already published would not be handled" },
        [FACT_HANDLER] = { "event handler", "a redelivery would run again" },
        [FACT_ROUTE] = { "route", "a retry would run again" },
    };
    const subject *heir = table_find(&now->added_by_likeness, old_likeness(self, old));
    if (!heir && now->added.count == 1)
        heir = now->added.items[0];

    const char *const name = c_string(old->name);
    const char *const where = heir ? "if this is it" : "if it was renamed";
    const char *fix = format("%s, write IDEM_NAME(%s) after 'struct'", where, name);
    if (old->kind == FACT_HANDLER)
        fix = format("%s, write IDEM_EVENT_HANDLER(%s, %s)", where, name,
                     heir ? c_string(heir->handler->consumer) : "...");
    if (old->kind == FACT_ROUTE)
        fix = format("%s, write IDEM_NAME(%s) beside its IDEM_ROUTE", where,
                     c_string(route_as_named(old->name, heir ? heir->route : NULL)));
    if (old->kind == FACT_FORMERLY)
        fix = "put its IDEM_FORMERLY back, until a TTL after the last build that had this name";
    report_breach(self, &(const breach){
                            .name = old->name,
                            .diagnostic = "removed-name",
                            .at = old->place,
                            .problem = format("the %s %s is gone; under another name, %s",
                                              kinds[old->kind].noun, name, kinds[old->kind].harm),
                            .fix_at = heir && old->kind != FACT_FORMERLY ? heir->place : old->place,
                            .fix = fix,
                        });
}

static void judge_command(judge *self, const fact *old, const command *now)
{
    judge_identity(self, old, now);
    if (!now->layout || old->kind == FACT_FORMERLY)
        return;
    compare_later(self, value_of(old, "takes"), now->layout, USAGE_RETRY);
    const char *const result = value_of(old, "gives");
    if (now->result_layout)
        compare_later(self, result ? result : "", now->result_layout, USAGE_REPLAY);
    else if (result)
        report_breach(self, &(const breach){
                                .name = format("%s.result", old->name),
                                .diagnostic = "removed-name",
                                .at = now->handler->place,
                                .problem = format("the result of %s is gone, so an earlier build "
                                                  "would replay zeros",
                                                  c_string(old->name)),
                                .fix = "give the handler its result again",
                            });
}

static void judge_handler(judge *self, const fact *old, const subject *now, const subjects *events)
{
    const char *const before = value_of(old, "takes");
    const event *const taken = now->handler->event;
    /* An event that is gone has an error of its own. */
    if (before ? taken && (equal(before, taken->name) || !table_find(&events->by_name, before))
               : !taken)
        return;
    report_breach(
        self,
        &(const breach){
            .name = old->name,
            .diagnostic = "changed-identity",
            .at = now->place,
            .problem = format("the event handler %s took %s, so its records no longer match",
                              c_string(old->name), before ? c_string(before) : "raw messages"),
            .fix = "undo that, and add a handler with a new id for what it takes now",
        });
}

static bool fills_the_same(const fact *old, const route *now)
{
    const text_list before = values_of(old, "fills");
    bool same = before.count == now->parameters.count;
    for (size_t i = 0; same && i < before.count; i++)
        same = equal(before.items[i], now->parameters.items[i]->name);
    return same;
}

/* Which command a forwarded route gives its key to is out of sight, so any is taken on trust. */
static void judge_route(judge *self, const fact *old, const subject *now, const subjects *commands)
{
    const route *const served = now->route;
    const char *const name = c_string(old->name);
    const char *const before = value_of(old, "command");
    const subject *const heir = before ? table_find(&commands->by_name, before) : NULL;
    const bool was_own = !before && !has_value(old, "key", "forwarded");
    const bool is_own = !served->command && !equal(served->key, "forwarded");
    const bool has_commands = heir && served->command; /* one that is gone has its own error */
    breach found = { .name = old->name, .diagnostic = "changed-identity", .at = now->place };
    if (was_own != is_own) {
        found.problem = format("the records of %s were %s, so a retry would run again", name,
                               was_own ? "its own" : "a command's");
        found.fix = was_own  ? "undo that, and give the command a route with a new path"
                    : before ? "put the route back on the command's handler"
                             : "put the option 'forwarded' back";
    } else if (has_commands && heir->command != served->command) {
        found.problem =
            format("%s dispatched %s, so a retry would run again", name, c_string(before));
        found.fix = "undo that, and give this command a route with a new path";
    } else if (has_commands && !fills_the_same(old, served)) {
        found.problem = format("the path of %s filled other fields, so a retry would not match "
                               "its record",
                               name);
        found.fix = "give its parameters their earlier order and fields";
    } else {
        return;
    }
    report_breach(self, &found);
}

static void find_subjects(const judge *self, subjects of_kind[FACT_KINDS])
{
    const plan *const now = self->plan;
    LIST_FOREACH (const command, each, now->declared_commands) {
        subject *const found = NEW(subject, each->name, each->record->place, .command = each);
        add_subject(self, &of_kind[FACT_COMMAND], found);
        LIST_FOREACH (const former, earlier, each->formers)
            table_add(&of_kind[FACT_COMMAND].by_name, earlier->name, found);
    }
    LIST_FOREACH (const event, each, now->events)
        add_subject(self, &of_kind[FACT_EVENT],
                    NEW(subject, each->name, each->record->place, .event = each));
    LIST_FOREACH (const event_handler, each, now->event_handlers)
        add_subject(self, &of_kind[FACT_HANDLER],
                    NEW(subject, each->id, each->function->place,
                        each->event ? each->event->name : "", .handler = each));
    LIST_FOREACH (const route, each, now->routes)
        LIST_FOREACH (const char, name, each->stored_names)
            add_subject(self, &of_kind[FACT_ROUTE],
                        NEW(subject, name, each->place, file_name(name), .route = each));
}

void judge_names(judge *self)
{
    subjects of_kind[FACT_KINDS] = { 0 };
    for (fact_kind kind = 0; kind < FACT_KINDS; kind++)
        of_kind[kind].kind = kind;
    find_subjects(self, of_kind);

    LIST_FOREACH (const fact, old, self->old->all) {
        if (old->kind == FACT_FORMAT || old->kind == FACT_STRUCT || old->kind == FACT_ENUM)
            continue;
        const subjects *const among =
            &of_kind[old->kind == FACT_FORMERLY ? FACT_COMMAND : old->kind];
        const subject *const now = table_find(&among->by_name, old->name);
        if (!now && old->kind == FACT_ROUTE && value_of(old, "command"))
            continue; /* its records are the command's, under any path */
        if (!now)
            report_gone(self, old, among);
        else if (now->command)
            judge_command(self, old, now->command);
        else if (now->event)
            compare_later(self, value_of(old, "holds"), now->event->layout, USAGE_REPLAY);
        else if (now->handler)
            judge_handler(self, old, now, &of_kind[FACT_EVENT]);
        else
            judge_route(self, old, now, &of_kind[FACT_COMMAND]);
    }
}
