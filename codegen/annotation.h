/* The annotations of <idem/annotations.h>, as found in a header. */
#pragma once

#include "base/diagnostics.h"

/* What an annotation can sit on. */
typedef enum site {
    SITE_OTHER = 0,
    SITE_STRUCT = 1,
    SITE_FIELD = 2,
    SITE_ANONYMOUS_MEMBER = 4,
    SITE_FUNCTION = 8,
    SITE_TYPE = 16, /* in IDEM_FOREIGN */
} site;

/* X(the macro without IDEM_, then the rest of its annotation_rule) */
#define ANNOTATIONS(X) \
    X(COMMAND, "command", SITE_STRUCT) \
    X(TTL, "ttl", SITE_STRUCT | SITE_FUNCTION, ON_A_COMMAND_OR_ROUTE, .has_constants = true) \
    X(NAME, "name", SITE_STRUCT | SITE_FIELD | SITE_FUNCTION, ON_A_COMMAND_OR_ROUTE) \
    X(FORMERLY, "formerly", SITE_STRUCT, ON_A_COMMAND, .repeats = true) \
    X(DEFAULT, "default", SITE_FIELD, IN_A_STORED_STRUCT, .has_constants = true) \
    X(KEY, "key", SITE_FIELD, IN_A_COMMAND) \
    X(SCOPE, "scope", SITE_FIELD, IN_A_COMMAND) \
    X(LABEL, "label", SITE_FIELD, IN_A_COMMAND) \
    X(IGNORE, "ignore", SITE_FIELD | SITE_ANONYMOUS_MEMBER | SITE_TYPE) \
    X(OPTIONAL, "optional", SITE_FIELD) \
    X(COUNT, "count", SITE_FIELD) \
    X(TAG, "tag", SITE_FIELD | SITE_ANONYMOUS_MEMBER) \
    X(CASE, "case", SITE_FIELD | SITE_ANONYMOUS_MEMBER, .has_constants = true) \
    X(CODEC, "codec", SITE_FIELD | SITE_TYPE) \
    X(BYTES, "bytes", SITE_FIELD | SITE_TYPE) \
    X(TEXT, "text", SITE_FIELD | SITE_TYPE) \
    X(FIXED, "fixed", SITE_FIELD | SITE_TYPE) \
    X(HANDLER, "handler", SITE_FUNCTION) \
    X(RERUN, "rerun", SITE_FUNCTION, ON_A_HANDLER) \
    X(DURABLE, "durable", SITE_FUNCTION, ON_A_HANDLER) \
    X(RECOVERY, "recovery", SITE_FUNCTION) \
    X(TRANSACTIONAL, "transactional", SITE_FUNCTION, ON_A_HANDLER) \
    X(EVENT, "event", SITE_STRUCT) \
    X(EVENT_HANDLER, "event-handler", SITE_FUNCTION) \
    X(AT_MOST_ONCE, "at-most-once", SITE_FUNCTION, ON_AN_EVENT_HANDLER) \
    X(IDEMPOTENT, "idempotent", SITE_FUNCTION, ON_AN_EVENT_HANDLER) \
    X(ROUTE, "route", SITE_FUNCTION, .repeats = true)

#define ANNOTATION_KIND(name, ...) ANNOTATION_##name,
typedef enum annotation_kind { ANNOTATIONS(ANNOTATION_KIND) ANNOTATION_KINDS } annotation_kind;

typedef struct annotation_rule {
    const char *macro;
    const char *word; /* in the attribute's text */
    unsigned sites;
    const char *if_unused; /* the fix when no check takes it up; NULL if that is harmless */
    bool has_constants;
    bool repeats; /* a declaration may have several, with different arguments */
} annotation_rule;

extern const annotation_rule annotation_rules[ANNOTATION_KINDS];

/* The values of a list of constant expressions. */
typedef struct constants {
    LIST(int64_t) values;
    bool all_integers;
    const char *text; /* the last that is a string, or NULL */
    bool is_real;     /* one is, and `real` is the last */
    double real;
} constants;

typedef struct annotation {
    annotation_kind kind;
    const char *argument; /* as written; "" if there is none */
    const char *expanded; /* with `has_constants`: the argument after macro expansion */
    const constants *constants;
    place place;
    site site;
    bool is_foreign; /* from IDEM_FOREIGN_FIELD */

    bool used;
} annotation;

typedef LIST(annotation) annotation_list;

annotation *find_annotation(const annotation_list *list, annotation_kind kind);
#define FIND(holder, name) find_annotation(&(holder)->annotations, ANNOTATION_##name)

/* The same, and notes that it has taken effect. */
annotation *use_annotation(const annotation_list *list, annotation_kind kind);
#define USE(holder, name) use_annotation(&(holder)->annotations, ANNOTATION_##name)

const char *macro_of(const annotation *mark);
