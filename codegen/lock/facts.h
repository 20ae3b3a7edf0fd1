/*
 * A lock file, as read. Each line is a fact that stands alone: a kind, a name and more words. So
 * their order does not matter, and both sides of a merge can be held against the headers.
 */
#pragma once

#include "base/diagnostics.h"
#include "base/table.h"

#define LOCK_FORMAT "1"

typedef enum fact_kind {
    FACT_FORMAT,
    FACT_COMMAND,
    FACT_FORMERLY,
    FACT_EVENT,
    FACT_HANDLER,
    FACT_ROUTE,
    FACT_STRUCT,
    FACT_ENUM,
    FACT_KINDS
} fact_kind;

typedef struct fact {
    fact_kind kind;
    const char *name;
    text_list
        words; /* a struct's start with a field and its type, an enum's with a name and a value */
    place place;
} fact;

typedef LIST(const fact) fact_list;

typedef struct facts {
    fact_list all;
    table by_name[FACT_KINDS]; /* of fact_list */
    bool has_conflict;         /* that a merge left in it */
} facts;

/* Reports what is damaged. */
const facts *read_facts(const source_file *file);

fact_list find_facts(const facts *in, fact_kind kind, const char *name);

/* The values of its words `option=value`, and the first of them or NULL. */
text_list values_of(const fact *of, const char *option);
const char *value_of(const fact *of, const char *option);

/* Whether it has `option=value`. */
bool has_value(const fact *of, const char *option, const char *value);

/* Whether both say the same, in whatever order and spacing. `written` is describe_plan()'s. */
bool are_same_facts(const facts *read, const source_file *written);
