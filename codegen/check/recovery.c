/* Pairs each IDEM_RECOVERY function with its command, and checks what recovery relies on. */
#include "check/checks.h"

static void adopt(const plan *into, const function *recovery, const annotation *mark)
{
    static const annotation_kind for_handlers[] = {
        ANNOTATION_HANDLER, ANNOTATION_RERUN,         ANNOTATION_DURABLE,
        ANNOTATION_ROUTE,   ANNOTATION_EVENT_HANDLER, ANNOTATION_TRANSACTIONAL,
    };
    for (size_t i = 0; i < sizeof for_handlers / sizeof *for_handlers; i++) {
        const annotation *const other = use_annotation(&recovery->annotations, for_handlers[i]);
        if (other) {
            report(mark->place, "conflicting-annotations", "IDEM_RECOVERY has no meaning beside %s",
                   macro_of(other));
            advise(other->place, "a recovery function is a second function, which has only "
                                 "IDEM_RECOVERY; remove one of the two");
            return;
        }
    }
    if (!has_handler_signature(recovery)) {
        report(recovery->place, "recovery-signature", "'%s' does not have a handler's signature",
               recovery->name);
        advise(recovery->place, "give it the parameters and the return type of the handler");
        return;
    }

    const record *const payload = pointed_record(recovery->parameters.items[1]);
    command *const owner = payload->command;
    if (!owner) {
        report(recovery->place, "not-a-command", "'%s' recovers a struct that is not a command",
               recovery->name);
        advise(recovery->place, "%s",
               FIND(payload, EVENT)
                   ? "an event is recovered by its next delivery; remove this function"
                   : "write IDEM_COMMAND after 'struct' where it is defined");
    } else if (owner->recovery) {
        report(recovery->place, "two-recovery-functions", "'%s' has two recovery functions",
               record_name(payload));
        advise(owner->recovery->place, "the other is here; keep one of the two");
    } else if (!owner->handler && is_own(into, recovery->place)) {
        report(recovery->place, "no-handler", "'%s' recovers '%s', which has no handler",
               recovery->name, record_name(payload));
        advise(recovery->place, "declare it beside the command's IDEM_HANDLER, or give idem-gen "
                                "the header that has that");
    } else {
        owner->recovery = recovery;
    }
}

void find_recovery_functions(const plan *into)
{
    LIST_FOREACH (const function, each, into->model->functions) {
        const annotation *const mark = USE(each, RECOVERY);
        if (mark)
            adopt(into, each, mark);

        const bool is_event_handler = FIND(each, EVENT_HANDLER);
        if (mark || FIND(each, HANDLER) || !(is_event_handler || FIND(each, ROUTE)))
            continue;
        const annotation *const durable = USE(each, DURABLE);
        if (durable) {
            report(durable->place, "misplaced-annotation", "IDEM_DURABLE has no meaning on %s",
                   is_event_handler ? "an event handler" : "a route");
            advise(durable->place, "%s",
                   is_event_handler
                       ? "remove it; the broker delivers the event until it has been handled"
                       : "move it to the handler of a command, and dispatch that from the route");
        }
    }
}

static void check_same_result(const command *of)
{
    const function *const recovery = of->recovery;
    const record *const result =
        recovery->parameters.count == 3 ? pointed_record(recovery->parameters.items[2]) : NULL;
    if (result == of->result || !has_handler_signature(of->handler))
        return;
    report(recovery->place, "recovery-signature", "'%s' does not have the result of '%s'",
           recovery->name, of->handler->name);
    advise(of->handler->place, "declare it 'idem_status %s(idem_call *, const %s *%s)', like this",
           recovery->name, record_spelling(of->record),
           of->result ? format(", %s *", record_spelling(of->result)) : "");
}

static void check_is_no_rerun(const annotation *recovery, const annotation *rerun)
{
    if (rerun) {
        report(recovery->place, "conflicting-annotations",
               "this would never be asked, as the handler has %s", macro_of(rerun));
        advise(rerun->place, "remove this; the handler then runs again only after the recovery "
                             "function has returned idem_fail()");
    }
}

const annotation *recovery_mark(const command *of)
{
    return of->recovery  ? FIND(of->recovery, RECOVERY)
           : of->handler ? FIND(of->handler, DURABLE)
                         : NULL;
}

void check_recovery(const command *of)
{
    const annotation *const mark = recovery_mark(of);
    if (!mark || !of->handler)
        return;
    if (of->recovery) {
        check_same_result(of);
        check_is_no_rerun(mark, FIND(of->handler, RERUN));
        check_is_no_rerun(mark, FIND(of->handler, DURABLE));
    }
    if (of->transactional) {
        report(mark->place, "conflicting-annotations",
               "%s has no meaning for a transactional handler", macro_of(mark));
        advise(FIND(of->handler, TRANSACTIONAL)->place,
               "a crash rolls this back, and leaves no record to recover; remove one of the two");
    }
    if (of->record->is_flexible) {
        report(mark->place, "flexible-array",
               "'%s' ends in a flexible array, so it cannot be read back for recovery",
               record_name(of->record));
        advise(of->record->place, "make that array a pointer with IDEM_COUNT");
    }
}
