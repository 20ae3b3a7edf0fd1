/* Each event's descriptor and typed calls, and the table of handlers. */
#include "base/text.h"
#include "emit/parts.h"

static const char *descriptor_of(const event *of, const unit *names)
{
    return format("idem_%s_event_%s", names->prefix, record_name(of->record));
}

static void emit_publish(FILE *out, const event *of, const unit *names, bool many)
{
    const char *const events = many ? "events_" : "event_";
    fprintf(out,
            "\nstatic inline idem_status %s_publish%s(\n"
            "    idem_transport *transport_, const char *topic_, const %s *%s,%s\n"
            "    const idem_publish_options *options_, idem_error *error_)\n"
            "{\n    return idem_publish(transport_, topic_, &%s, %s, %s, options_, error_);\n}\n",
            record_name(of->record), many ? "_many" : "", record_spelling(of->record), events,
            many ? " size_t count_," : "", descriptor_of(of, names), events, many ? "count_" : "1");
}

static void emit_outbox_call(FILE *out, const event *of, const unit *names)
{
    fprintf(out,
            "\nstatic inline idem_status %s_emit(\n"
            "    idem_call *call_, const char *topic_, const %s *event_,\n"
            "    const idem_publish_options *options_)\n"
            "{\n    return idem_emit(call_, topic_, &%s, event_, options_);\n}\n",
            record_name(of->record), record_spelling(of->record), descriptor_of(of, names));
}

void emit_event_declarations(FILE *out, const plan *from, const unit *names)
{
    if (from->event_handlers.count > 0)
        fprintf(out, "\nextern const idem_event_map %s_events;\n", names->prefix);
    LIST_FOREACH (const event, each, from->events) {
        const char *const type = record_name(each->record);
        fprintf(out,
                "\n/* %s */\n\nextern const idem_event %s;\n\n"
                "#ifndef idem_publishes_%s /* another map may share it */\n"
                "#define idem_publishes_%s\n",
                type, descriptor_of(each, names), type, type);
        emit_publish(out, each, names, false);
        emit_publish(out, each, names, true);
        emit_outbox_call(out, each, names);
        fputs("#endif\n", out);
    }
}

/* The cast lets the compiler check the signature. */
static void emit_thunk(FILE *out, const event_handler *of)
{
    const char *const name = of->function->name;
    fprintf(out,
            "\n/* The event handler %s */\n\n"
            "IDEM_RESERVE_HANDLER_ID(\"%s\", \"%s\");\n"
            "static idem_status idem_deliver_%s(idem_call *call_, const void *event_)\n"
            "{\n    return %s(call_, (const %s *)event_);\n}\n",
            name, mangled(of->id), name, name, name,
            of->event ? record_spelling(of->event->record) : "idem_message");
}

static void emit_row(FILE *out, const event_handler *of, const unit *names)
{
    fprintf(out, "        {\n            .id = %s,\n            .consumer = %s,\n",
            c_string(of->id), c_string(of->consumer));
    if (of->event)
        fprintf(out, "            .event = &%s,\n", descriptor_of(of->event, names));
    fprintf(out,
            "            .guarantee = IDEM_GUARANTEE_%s,\n"
            "            .function = idem_deliver_%s,\n        },\n",
            in_capitals(guarantee_words[of->guarantee]), of->function->name);
}

/* By these a consumer tells an event that it passes from one that a later build added. */
static void emit_declared(FILE *out, const plan *from, const unit *names)
{
    fprintf(out, "    .event_count = %zu,\n    .events = (const idem_event *const[]){\n",
            from->events.count);
    LIST_FOREACH (const event, each, from->events)
        fprintf(out, "        &%s,\n", descriptor_of(each, names));
    fputs("    },\n", out);
}

void emit_event_definitions(FILE *out, const plan *from, const unit *names)
{
    LIST_FOREACH (const event, each, from->events)
        fprintf(out, "\nconst idem_event %s = {\n    .name = %s,\n    .type = &idem_type_%s,\n};\n",
                descriptor_of(each, names), c_string(each->name), each->layout->id);
    if (from->event_handlers.count == 0)
        return;

    LIST_FOREACH (const event_handler, each, from->event_handlers)
        emit_thunk(out, each);
    fprintf(out,
            "\nconst idem_event_map %s_events = {\n    .handler_count = %zu,\n"
            "    .handlers = (const idem_event_handler[]){\n",
            names->prefix, from->event_handlers.count);
    LIST_FOREACH (const event_handler, each, from->event_handlers)
        emit_row(out, each, names);
    fputs("    },\n", out);
    if (from->events.count > 0)
        emit_declared(out, from, names);
    fputs("};\n", out);
}
