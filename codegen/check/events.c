/* Pairs each event with its handlers, and settles what each handler is promised. */
#include "base/text.h"
#include "check/checks.h"

#include <string.h>

static void check_event(plan *into, event *of)
{
    const char *const type = record_name(of->record);
    if (!check_defined(of->record, of->record->place))
        return;
    if (of->record->is_flexible) {
        report(of->record->place, "flexible-array", "the event '%s' ends in a flexible array",
               type);
        advise(of->record->place, "make that array a pointer with IDEM_COUNT; an array of one "
                                  "element that never has more takes IDEM_FIXED");
        return;
    }
    of->layout = layout_of(into, of->record);
    check_name_is_free(into, format("%s_publish", type));
    check_name_is_free(into, format("%s_publish_many", type));
    check_name_is_free(into, format("%s_emit", type));
}

static void find_events(plan *into)
{
    table stored_names = { 0 };
    table c_names = { 0 };
    LIST_FOREACH (record, each, into->model->records) {
        const annotation *const mark = USE(each, EVENT);
        if (each->event || !mark)
            continue;
        const char *const name = stored_name(&each->annotations, record_name(each));
        if (each->command) {
            report(mark->place, "conflicting-annotations",
                   "IDEM_EVENT has no meaning beside IDEM_COMMAND");
            advise(mark->place, "declare two structs; one may hold the other");
            continue;
        }
        if (!check_named(each, "event"))
            continue;
        each->event = NEW(event, .record = each, .name = name);
        check_unique(&stored_names, name, &each->place, "events have the stored name",
                     "give one another IDEM_NAME");
        check_unique(&c_names, record_name(each), &each->place, "events have the C name",
                     "rename one");
        check_event(into, each->event);
        LIST_APPEND(into->events, each->event);
    }
}

/* The annotation's argument is the id and the consumer, on a line each. */
static void read_names(event_handler *of, const annotation *mark)
{
    const char *const end = strchrnul(mark->argument, '\n');
    of->id = copy_text(mark->argument, (size_t)(end - mark->argument));
    of->consumer = *end ? end + 1 : end;
    if (!is_stored_name(of->id) || !is_stored_name(of->consumer) || strchr(of->consumer, '\n')) {
        report(mark->place, "bad-name", "these cannot be a handler's id and its consumer");
        advise(mark->place, "write 1 to 255 bytes of UTF-8 for each, with no NUL or newline");
    }
}

static void settle_guarantee(event_handler *of)
{
    static const struct {
        annotation_kind kind;
        idem_guarantee guarantee;
    } choices[] = {
        { ANNOTATION_RERUN, IDEM_GUARANTEE_ONCE },
        { ANNOTATION_AT_MOST_ONCE, IDEM_GUARANTEE_AT_MOST_ONCE },
        { ANNOTATION_IDEMPOTENT, IDEM_GUARANTEE_IDEMPOTENT },
        { ANNOTATION_TRANSACTIONAL, IDEM_GUARANTEE_TRANSACTIONAL },
    };
    const annotation *chosen = NULL;
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        const annotation *const mark = use_annotation(&of->function->annotations, choices[i].kind);
        if (mark && chosen) {
            report_conflict(mark, chosen);
        } else if (mark) {
            chosen = mark;
            of->guarantee = choices[i].guarantee;
        }
    }
}

static void find_subject(event_handler *of)
{
    const function *const handler = of->function;
    if (!has_handler_signature(handler) || handler->parameters.count != 2) {
        report(handler->place, "handler-signature",
               "'%s' does not have an event handler's signature", handler->name);
        advise(handler->place,
               "declare it 'idem_status %s(idem_call *, const EVENT *)', or with idem_message for "
               "EVENT",
               handler->name);
        return;
    }
    const record *const subject = pointed_record(handler->parameters.items[1]);
    of->event = subject->event;
    if (!of->event && !points_to_struct(handler->parameters.items[1], "idem_message")) {
        report(handler->place, "not-an-event", "'%s' handles a struct that is not an event",
               handler->name);
        advise(subject->place.file ? subject->place : handler->place,
               "write IDEM_EVENT after 'struct' where it is defined");
    }
}

static void adopt_handler(plan *into, const function *handler, annotation *mark, table *ids)
{
    event_handler *const made = NEW(event_handler, .function = handler);
    read_names(made, mark);
    settle_guarantee(made);
    find_subject(made);
    LIST_APPEND(into->event_handlers, made);

    const place *const other = table_add(ids, made->id, &mark->place);
    if (other) {
        report(mark->place, "duplicate-handler-id", "two event handlers have the id %s",
               c_string(made->id));
        advise(*other, "the other is here; they would share their records, so give one a new id");
    }
}

static void check_is_no_key_function(const function *candidate)
{
    const record *const subject = first_pointed_record(candidate);
    if (subject && subject->event && ends_with(candidate->name, "idempotency_key")) {
        report(candidate->place, "key-function-name",
               "'%s' would never be called, as '%s' is an event", candidate->name,
               record_name(subject));
        advise(candidate->place, "give the event its id when you publish it, and rename this");
    }
}

void check_events(plan *into)
{
    find_events(into);
    table ids = { 0 };
    LIST_FOREACH (const function, each, into->model->functions) {
        annotation *const mark = USE(each, EVENT_HANDLER);
        if (mark)
            adopt_handler(into, each, mark, &ids);
        else
            check_is_no_key_function(each);
    }
}
