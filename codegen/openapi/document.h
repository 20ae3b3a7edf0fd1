/* Indented JSON, written in order. `name` is NULL for an array's element. */
#pragma once

#include "base/memory.h"

#include <stdio.h>

typedef struct document {
    FILE *out;
    int depth;
    bool has_item; /* the innermost open object or array does */
} document;

void open_object(document *to, const char *name);
void close_object(document *to);
void open_array(document *to, const char *name);
void close_array(document *to);

void put_text(document *to, const char *name, const char *text);

/* The value is JSON already, on one line. */
void put_json(document *to, const char *name, const char *pattern, ...) IDEM_PRINTF(3, 4);

/* A JSON string, quotes included. */
const char *json_string(const char *text);

/* `list` and `item` with a comma between them, unless `list` is empty. */
const char *with_item(const char *list, const char *item);
