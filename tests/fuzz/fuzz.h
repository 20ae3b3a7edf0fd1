/*
 * A fuzz target is NAME.c, which defines the function below, a few inputs in seeds/NAME/, and a
 * line in meson.build. It states what must hold with REQUIRE(), and opens no file or connection.
 */
#pragma once

#include "support/process.h"

#include <stdint.h>

/* Returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
