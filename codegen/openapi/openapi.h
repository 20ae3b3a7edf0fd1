/* The routes on commands, as an OpenAPI 3.1 document. Equal plans give equal bytes. */
#pragma once

#include "plan.h"

#include <stdio.h>

bool has_route_on_command(const plan *from);

void write_openapi(FILE *out, const plan *from, const char *title);
