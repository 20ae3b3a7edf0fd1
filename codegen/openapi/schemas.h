/* JSON Schema for the JSON that runtime/codec/json.h reads and writes. */
#pragma once

#include "openapi/document.h"
#include "plan.h"

/* The structs and enums that have been referred to, and so belong among the components. */
typedef struct components {
    LIST(struct component) all;
    table by_name;
} components;

/* Each of these writes the keywords of a schema whose object is open. */

/* A command, without the fields that the route fills in. */
void put_body_schema(document *to, components *named, const route *of);

void put_result_schema(document *to, components *named, const layout *of);

/* A field that is filled from a path's segment or a header. */
void put_parameter_schema(document *to, components *named, const field *of);

/* The members of `components.schemas`. */
void put_components(document *to, components *named);
