/*
 * Each command's descriptor and typed calls, and the map. Parameters end in "_" so
 * that they hide none of the user's types or functions.
 */
#include "base/text.h"
#include "emit/parts.h"

/* Each map has its own descriptor, so no linker can swap in another's. */
const char *command_descriptor(const command *of, const unit *names)
{
    return format("idem_%s_command_%s", names->prefix, record_name(of->record));
}

/* Typed calls are a third of the output, and this takes a fraction of fprintf()'s time. */
#define PUT(out, ...) put(out, (const char *const[]){ __VA_ARGS__, NULL })

static void put(FILE *out, const char *const texts[])
{
    for (; *texts; texts++)
        for (const char *at = *texts; *at; at++)
            putc_unlocked(*at, out);
}

static void emit_typed_call(FILE *out, const command *of, const typed_call *call)
{
    const char *const type = record_name(of->record);
    const char *const payload = call->is_batch ? "cmds_" : "cmd_";
    const char *const result = call->is_batch ? "results_" : "result_";
    const char *const reply = call->is_batch ? "replies_" : "reply_";
    const char *const count = call->is_batch ? "count_, " : "";

    if (call->comment)
        PUT(out, "\n/* ", call->comment, " */");
    PUT(out, "\nstatic inline idem_status ", type, "_", call->verb, "(\n    idem_", call->target,
        " *", call->target, "_, const ", record_spelling(of->record), " *", payload, ", ",
        call->is_batch ? "size_t " : "", count);
    if (of->result && call->result)
        PUT(out, call->result, record_spelling(of->result), " *", result, ", ");
    PUT(out, "idem_reply *", reply,
        call->has_callback ? ",\n    idem_callback *callback_, void *context_)\n" : ")\n");

    PUT(out, "{\n    return idem_", call->verb, "(", call->target, "_, &idem_command_", type, ", ",
        payload, ", ", count);
    if (call->result)
        PUT(out, of->result ? result : "NULL", ", ");
    PUT(out, reply, call->has_callback ? ", callback_, context_);\n}\n" : ");\n}\n");
}

void emit_command_declarations(FILE *out, const plan *from, const unit *names)
{
    fprintf(out, "\nextern const idem_map %s_map;\n", names->prefix);
    LIST_FOREACH (const command, each, from->declared_commands) {
        const char *const type = record_name(each->record);
        const char *const descriptor = command_descriptor(each, names);
        fprintf(out,
                "\n/* %s */\n\nextern const idem_command %s;\n\n"
                "#ifndef idem_command_%s /* another map may share it */\n"
                "#define idem_command_%s %s\n",
                type, descriptor, type, type, descriptor);
        if (each->reserved_key_function)
            fprintf(out,
                    "\nextern const struct idem_unseen %s; /* to define this, declare it in a "
                    "header that idem-gen reads */\n",
                    each->reserved_key_function);
        for (const typed_call *call = typed_calls; call->verb; call++)
            if (has_typed_call(each, call))
                emit_typed_call(out, each, call);
        fputs("#endif\n", out);
    }
}

/* The casts let the compiler check the signatures. */
static void emit_handler_thunk(FILE *out, const command *of, const char *verb, const function *to)
{
    const char *const spelling = record_spelling(of->record);
    fprintf(out,
            "static idem_status idem_%s_%s(idem_call *call_, const void *cmd_, "
            "void *result_)\n{\n",
            verb, record_name(of->record));
    if (of->result)
        fprintf(out, "    return %s(call_, (const %s *)cmd_, (%s *)result_);\n}\n", to->name,
                spelling, record_spelling(of->result));
    else
        fprintf(out, "    (void)result_;\n    return %s(call_, (const %s *)cmd_);\n}\n", to->name,
                spelling);
}

static void emit_key_thunk(FILE *out, const command *of, const char *role, const function *to)
{
    if (!to)
        return;
    const bool takes_call = to->parameters.count == 2;
    fprintf(out,
            "static const char *idem_%s_of_%s(const void *cmd_, idem_call *call_)\n"
            "{\n%s    return %s((const %s *)cmd_%s);\n}\n",
            role, record_name(of->record), takes_call ? "" : "    (void)call_;\n", to->name,
            record_spelling(of->record), takes_call ? ", call_" : "");
}

static void emit_thunks(FILE *out, const command *of)
{
    emit_handler_thunk(out, of, "handle", of->handler);
    if (of->recovery)
        emit_handler_thunk(out, of, "recovery_of", of->recovery);
    emit_key_thunk(out, of, "key", of->identity.key_function);
}

static void emit_former_list(FILE *out, const command *of, size_t index, const char *role,
                             const char *count, const field_list *fields)
{
    if (fields->count > 0)
        fprintf(out, "        .%s = idem_former%zu_%s_%s,\n        .%s = %zu,\n", role, index, role,
                of->layout->id, count, fields->count);
}

static void emit_formers(FILE *out, const command *of)
{
    if (of->formers.count == 0)
        return;
    for (size_t i = 0; i < of->formers.count; i++) {
        const former *const each = of->formers.items[i];
        emit_key_fields(out, of->layout, &each->identity.keys, format("former%zu_keys", i));
        emit_key_fields(out, of->layout, &each->identity.scopes, format("former%zu_scopes", i));
        emit_key_fields(out, of->layout, &each->without, format("former%zu_without", i));
        emit_key_thunk(out, of, format("former%zu_key", i), each->identity.key_function);
    }
    fprintf(out, "static const idem_former_key idem_formers_%s[] = {\n", of->layout->id);
    for (size_t i = 0; i < of->formers.count; i++) {
        const former *const each = of->formers.items[i];
        fprintf(out, "    {\n        .name = %s,\n", c_string(each->name));
        emit_former_list(out, of, i, "keys", "key_count", &each->identity.keys);
        emit_former_list(out, of, i, "scopes", "scope_count", &each->identity.scopes);
        emit_former_list(out, of, i, "without", "without_count", &each->without);
        if (each->identity.key_function)
            fprintf(out, "        .key_function = idem_former%zu_key_of_%s,\n", i,
                    record_name(of->record));
        fputs("    },\n", out);
    }
    fputs("};\n", out);
}

static void emit_reservations(FILE *out, const command *of)
{
    const source_file *const home = of->record->place.file;
    const function *const key_function = of->identity.key_function;

    /* Maps that share a command must agree on its key and recovery, or one would go without. */
    fprintf(out, "IDEM_RESERVE_STORED_NAME(\"%s\", \"%s.%s.%s.%s%s\");\n", mangled(of->name),
            mangled(home ? file_name(home->path) : ""), record_name(of->record), of->handler->name,
            key_function ? key_function->name : format("%zu", of->identity.keys.count),
            of->recovery ? format(".%s", of->recovery->name) : "");
    if (of->reserved_key_function)
        fprintf(out, "IDEM_RESERVE_KEY_FUNCTION(\"%s\");\n", of->reserved_key_function);
    LIST_FOREACH (const char, name, of->other_key_functions)
        fprintf(out, "IDEM_RESERVE_KEY_FUNCTION(\"%s\");\n", name);
}

static void emit_descriptor(FILE *out, const command *of, const unit *names)
{
    const char *const type = record_name(of->record);
    const identity *const keyed = &of->identity;
    fprintf(out, "const idem_command %s = {\n    .name = %s,\n    .strategy = IDEM_STRATEGY_%s,\n",
            command_descriptor(of, names), c_string(of->name),
            in_capitals(strategy_words[of->strategy]));
    if (of->rerun)
        fputs("    .rerun = true,\n", out);
    if (of->transactional)
        fputs("    .transactional = true,\n", out);
    if (of->ttl)
        fprintf(out, "    .ttl_s = %s,\n", of->ttl->argument);
    if (of->layout)
        fprintf(out, "    .type = &idem_type_%s,\n", of->layout->id);
    if (of->result_layout)
        fprintf(out, "    .result_type = &idem_type_%s,\n", of->result_layout->id);
    fprintf(out, "    .size = sizeof(%s),\n", record_spelling(of->record));
    if (of->result)
        fprintf(out, "    .result_size = sizeof(%s),\n", record_spelling(of->result));
    if (of->layout && keyed->keys.count > 0)
        fprintf(out, "    .keys = idem_keys_%s,\n    .key_count = %zu,\n", of->layout->id,
                keyed->keys.count);
    if (of->layout && keyed->scopes.count > 0)
        fprintf(out, "    .scopes = idem_scopes_%s,\n    .scope_count = %zu,\n", of->layout->id,
                keyed->scopes.count);
    if (keyed->key_function)
        fprintf(out, "    .key_function = idem_key_of_%s,\n", type);
    fprintf(out, "    .handler = idem_handle_%s,\n    .handler_name = %s,\n", type,
            c_string(of->handler->name));
    if (of->durable)
        fputs("    .durable = true,\n", out);
    if (of->recovery)
        fprintf(out, "    .recovery = idem_recovery_of_%s,\n", type);
    if (of->layout && of->labels.count > 0)
        fprintf(out, "    .label_type = &idem_labels_%s,\n", of->layout->id);
    if (of->layout && of->formers.count > 0)
        fprintf(out, "    .former_keys = idem_formers_%s,\n    .former_key_count = %zu,\n",
                of->layout->id, of->formers.count);
    fputs("};\n", out);
}

static void emit_unseen_key_functions(FILE *out, const plan *from)
{
    LIST_FOREACH (const char, name, from->key_macros)
        fprintf(out,
                "\n#ifdef %s\n#error \"the macro %s would never be called; make it a function, "
                "or rename it\"\n#endif\n",
                name, name);
    LIST_FOREACH (const char, name, from->unseen_key_functions)
        fprintf(out,
                "\n#ifndef %s\nextern const struct idem_unseen %s; /* on an error, give idem-gen "
                "the compiler's flags */\n#endif\n",
                name, name);
}

void emit_command_definitions(FILE *out, const plan *from, const unit *names)
{
    emit_unseen_key_functions(out, from);
    LIST_FOREACH (const command, each, from->declared_commands) {
        const char *const type = record_name(each->record);
        fprintf(out, "\n/* The command %s */\n\n", type);
        emit_reservations(out, each);
        if (each->ttl)
            emit_constants_check(out, each->ttl);
        if (!each->record->layout) /* a member that idem-gen missed may be a key */
            emit_member_check(out, each->record, record_spelling(each->record),
                              format("0%s", type));
        emit_key_fields(out, each->layout, &each->identity.keys, "keys");
        emit_key_fields(out, each->layout, &each->identity.scopes, "scopes");
        emit_labels(out, each->layout, &each->labels);
        emit_formers(out, each);
        emit_thunks(out, each);
        emit_descriptor(out, each, names);
    }

    fprintf(out, "\nconst idem_map %s_map = {\n    .command_count = %zu,\n", names->prefix,
            from->commands.count);
    if (from->commands.count > 0) {
        fputs("    .commands = (const idem_command *const[]){\n", out);
        LIST_FOREACH (const command, each, from->commands)
            fprintf(out, "        &%s,\n", command_descriptor(each, names));
        fputs("    },\n", out);
    }
    fputs("};\n", out);
}
