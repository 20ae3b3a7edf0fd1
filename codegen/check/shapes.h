/* Between layouts.c, which walks a record, and shapes.c, which judges one member's type. */
#pragma once

#include "plan.h"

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

/* Report a `char *` that seems to have its length in a sibling. */
void check_for_lengths(const layout *of);
