/* A plan to text. Equal plans give equal bytes. */
#pragma once

#include "plan.h"

#include <stdio.h>

/* What the generated files are called, and what they include. */
typedef struct unit {
    const char *stem;   /* "shop" for shop.idem.h */
    const char *prefix; /* the stem as an identifier */
    text_list includes; /* the headers, as #include finds them */
} unit;

void emit_header(FILE *out, const plan *from, const unit *names);
void emit_source(FILE *out, const plan *from, const unit *names);

/* Make's rule for `targets`, on every file that was read. */
void emit_depfile(FILE *out, const text_list *targets, const text_list *inputs);

void emit_list(FILE *out, const plan *from);
void emit_json_list(FILE *out, const plan *from);
