/* The checks that any kind of declaration can use, and one entry for each kind. */
#pragma once

#include "plan.h"

/* annotations.c */

/* Run first: annotations in the wrong place, or at odds with each other. */
void check_annotation_sites(const model *source);

/* Run last: annotations that no check has taken up. */
void check_annotations_used(const plan *into);

/*
 * Whether an unused declaration here is this map's fault. One in a header that is only
 * included may be meant for another map.
 */
bool is_own(const plan *into, place at);

void report_conflict(const annotation *mark, const annotation *other);

bool is_stored_name(const char *text);

/* The argument of a valid IDEM_NAME in `list`, else `c_name`. */
const char *stored_name(const annotation_list *list, const char *c_name);

/* The IDEM_TTL in `list`, checked, or NULL. */
const annotation *check_ttl(const annotation_list *list);

/* Remove the next option from `list`. A comma between quotes is part of it. */
idem_span take_option(idem_span *list);

/* Add `name` to `seen`, or report that "two `what`" share it. */
void check_unique(table *seen, const char *name, place *at, const char *what, const char *fix);

/* Report a "command" or an "event" that has no name in C. */
bool check_named(const record *of, const char *kind);

/* Generated code is about to declare `name`. */
void check_name_is_free(const plan *into, const char *name);

/* mentions.c */

/* List what is written like a key function but is not declared, for the compiler to look at. */
void find_unseen_key_functions(plan *into);

/* Generated code repeats a TTL or a case as written, unless a macro in it meets an #undef. */
void expand_undefined_macros(const model *source);

/* foreign.c */

/* Run before anything looks at a member's annotations. */
void apply_foreign_declarations(const model *source);

/* What IDEM_FOREIGN says of `type`, if it is of this kind; else NULL. */
annotation *foreign_annotation(const c_type *type, annotation_kind kind);

/* Whether this is in a header that the command line does not name, and so may be another's. */
bool is_included(place at);

/* If the member is included, add a note on how to give it `annotations` from outside. */
void advise_foreign(const record *holder, const member *of, const char *annotations);

/* extents.c */

/* Take a counted array of one element that ends a struct as flexible. */
void find_counted_tails(const model *source);

/* Report one that has no count, in a struct that could have been allocated with more. */
bool check_tail(const record *of);

/* The name of a member which suggests that a library keeps more than `of` shows, or NULL. */
const char *sign_of_more(const record *of, bool by_pointer);

/* Whether this `char *` is of a kind that keeps a length before its bytes. */
bool hides_its_length(const c_type *string);

/* If a pointer to `element` seldom leads to just one, what they are called; else NULL. */
const char *sign_of_sequence(const c_type *element);

/* What keeps the bytes of `type` from being its value, such as "padding"; or NULL. */
const char *flaw_as_bytes(const c_type *type);

/* shapes.c */

typedef struct layout_builder {
    plan *plan;
    layout *layout;
    bool is_stored; /* if not, only annotations are checked, and any type will do */
    LIST(choice) choices;
    table fields_by_c_name;
} layout_builder;

/* NULL if the field cannot be stored, which has then been reported. */
const shape *shape_of_field(const layout_builder *builder, const field *of);

/* The layout of `of`, to be filled in later. An unnamed type is known as that of `value`. */
layout *queue_layout(plan *into, record *of, const char *value, const char *id_if_unnamed);

/* lengths.c */

/* In lower case and without `_`, so that body_len, bodyLen and bodylen are alike. */
const char *folded(const char *name);

/* Report a pointer or an array that seems to have its length in a sibling. */
void check_for_lengths(const layout *of);

/* layouts.c */

/* Check that a named struct can be stored, with all that it reaches, and add their tables. */
const layout *layout_of(plan *into, record *of);

/* Whether an integer member has room for `value`. */
bool member_can_hold(const member *of, int64_t value);

/* Sort by stored name, and report any two that share one. */
void sort_fields(field_list *fields);

/* Run after every layout_of(): field annotations must make sense even where nothing is stored. */
void check_unstored_records(plan *into);

/* keys.c */

/* Run before anything is laid out: sets each record's `depth`, `key`, `scope` and `label`. */
void summarise_records(const model *source);

/* Collect the command's key, scope and label fields, once it has its layout if it needs one. */
void check_keys(command *of);

/* Report a field that cannot be part of an id, as `macro` would have it. */
void check_key_type(const field *key, const char *macro);

/* key_functions.c */

bool has_key_function_signature(const function *of, const command *owner);

/* Give each command its key function. */
void check_key_functions(plan *into);

/* The command that a parameter holds or points to, however wrongly; or NULL. */
command *command_among_parameters(const function *of);

/* For a command that has none: the names that one would have, had idem-gen not been shown it. */
void reserve_key_functions(const plan *into, command *of);

/* commands.c */

void check_commands(plan *into);

/* Report a struct that has no definition. */
bool check_defined(const record *type, place used_at);

/* recovery.c */

/* Run once each command has its handler. */
void find_recovery_functions(const plan *into);

/* The IDEM_RECOVERY or IDEM_DURABLE that makes the command recoverable, or NULL. */
const annotation *recovery_mark(const command *of);

void check_recovery(const command *of);

/* formerly.c */

/* Run after check_commands(). */
void check_formers(const plan *into);

/* defaults.c */

/* Run after every layout_of(). */
void check_defaults(const plan *into);

/* events.c */

/* Run after check_commands(). */
void check_events(plan *into);

/* routes.c */

/* Run after check_commands(). */
void check_routes(plan *into);

/* route_fields.c */

/* For a route on a command: find the fields that its path, its key and its scope fill. */
void check_route_fields(route *of);
