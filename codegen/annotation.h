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
} site;

typedef enum annotation_kind {
    ANNOTATION_COMMAND,
    ANNOTATION_TTL,
    ANNOTATION_NAME,
    ANNOTATION_KEY,
    ANNOTATION_SCOPE,
    ANNOTATION_IGNORE,
    ANNOTATION_OPTIONAL,
    ANNOTATION_COUNT,
    ANNOTATION_TAG,
    ANNOTATION_CASE,
    ANNOTATION_CODEC,
    ANNOTATION_HANDLER,
    ANNOTATION_RERUN,
    ANNOTATION_TRANSACTIONAL,
    ANNOTATION_EVENT,
    ANNOTATION_EVENT_HANDLER,
    ANNOTATION_AT_MOST_ONCE,
    ANNOTATION_IDEMPOTENT,
    ANNOTATION_ROUTE,
    ANNOTATION_KINDS,
} annotation_kind;

typedef struct annotation_rule {
    const char *word; /* in the attribute's text */
    const char *macro;
    unsigned sites;
    bool has_constants;
    const char *if_unused; /* the fix when no check takes it up; NULL if that is harmless */
} annotation_rule;

extern const annotation_rule annotation_rules[ANNOTATION_KINDS];

/* The values of a list of constant expressions. */
typedef struct constants {
    LIST(int64_t) values;
    bool all_integers;
} constants;

typedef struct annotation {
    annotation_kind kind;
    const char *argument; /* as written; "" if there is none */
    const char *expanded; /* with `has_constants`: the argument after macro expansion */
    const constants *constants;
    place place;
    site site;

    bool used;
} annotation;

typedef LIST(annotation) annotation_list;

annotation *find_annotation(const annotation_list *list, annotation_kind kind);

/* As find_annotation(), and notes that it has taken effect. */
annotation *use_annotation(const annotation_list *list, annotation_kind kind);

const char *macro_of(const annotation *mark);
