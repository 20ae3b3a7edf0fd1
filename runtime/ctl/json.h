/* Stored bytes, whatever they are, as JSON that is valid and safe to show on a terminal. */
#pragma once

#include <idem/idem.h>

#include <stdio.h>

/* Write `text` with its control characters escaped, and U+FFFD for what is not UTF-8. */
void idem_json_readable(FILE *out, const char *text);

/* Bare hex digits. */
void idem_json_hex(idem_bytes bytes);

/* Whether `bytes` is exactly one msgpack value, of a depth that idem could have written. */
bool idem_json_is_msgpack(idem_bytes bytes);

/* Write a value that idem_json_is_msgpack() has accepted. */
void idem_json_msgpack(idem_bytes bytes);
