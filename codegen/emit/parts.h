/* The parts of the generated files. */
#pragma once

#include "emit/emit.h"

/* Write each text in turn. For what every field needs, since fprintf() takes far longer. */
#define EMIT(out, ...) emit_texts(out, (const char *const[]){ __VA_ARGS__, NULL })

static inline void emit_texts(FILE *out, const char *const texts[])
{
    for (; *texts; texts++)
        for (const char *letter = *texts; *letter; letter++)
            putc_unlocked(*letter, out);
}

/* types.c */

/* The table `idem_type_<id>` for each layout in the plan. */
void emit_types(FILE *out, const plan *from);

/* The array `idem_<role>_<id>` of pointers to `fields`, unless there are none. */
void emit_key_fields(FILE *out, const layout *holder, const field_list *fields, const char *role);

/* The table `idem_labels_<id>`: `holder` with only these fields, unless there are none. */
void emit_labels(FILE *out, const layout *holder, const field_list *labels);

/* Stop the compiler if it does not agree on the values of an annotation's constants. */
void emit_constants_check(FILE *out, const annotation *mark);

/* members.c */

/* Stop the compiler if it sees members in `of` that idem-gen did not. */
void emit_member_check(FILE *out, const record *of, const char *spelling, const char *id);

/* commands.c */

/* The name of its idem_command. */
const char *command_descriptor(const command *of, const unit *names);

void emit_command_declarations(FILE *out, const plan *from, const unit *names);
void emit_command_definitions(FILE *out, const plan *from, const unit *names);

/* events.c */

void emit_event_declarations(FILE *out, const plan *from, const unit *names);
void emit_event_definitions(FILE *out, const plan *from, const unit *names);

/* routes.c */

void emit_route_declarations(FILE *out, const plan *from, const unit *names);
void emit_route_definitions(FILE *out, const plan *from, const unit *names);
