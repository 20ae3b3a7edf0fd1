/* Any bytes, as text that is valid in JSON and safe to show on a terminal. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

/* A JSON string, with U+FFFD for what is not UTF-8. One thread at a time may write to `out`. */
void idem_json_write_string(FILE *out, idem_bytes text);
void idem_json_append_string(idem_buffer *out, idem_bytes text);

/* The same for people: no quotes around it, and none escaped. */
void idem_json_write_bare(FILE *out, idem_bytes text);
