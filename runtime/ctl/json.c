#include "ctl/json.h"

#include "base/hex.h"
#include "base/json.h"
#include "codec/json.h"
#include "codec/reader.h"
#include "ctl/ctl.h"

#include <idem/events.h>

#include <stdlib.h>

void idem_json_readable(FILE *out, const char *text)
{
    idem_json_write_bare(out, idem_text(text));
}

void idem_json_hex(idem_bytes bytes)
{
    char digits[3];
    for (size_t i = 0; i < bytes.size; i++) {
        idem_hex_write(digits, &bytes.data[i], 1);
        putchar_unlocked(digits[0]);
        putchar_unlocked(digits[1]);
    }
}

bool idem_json_is_msgpack(idem_bytes bytes)
{
    idem_reader reader = { bytes.data, bytes.size };
    return idem_read_past(&reader, IDEM_DEPTH_MAX) && reader.left == 0;
}

void idem_json_msgpack(idem_bytes bytes)
{
    idem_buffer json = { 0 };
    idem_json_write_untyped(bytes, &json);
    if (json.failed) { /* half a line is out already */
        fputs("idemctl: out of memory\n", stderr);
        exit(IDEM_EXIT_FAULT);
    }
    fwrite_unlocked(json.data, 1, json.size, stdout);
    idem_buffer_free(&json);
}
