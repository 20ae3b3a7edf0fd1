#include "base/json.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <string.h>

/* Controls, line separators, and the marks that reorder text around them. */
static bool steers_terminal(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static void write_escaped(FILE *out, idem_bytes text, bool quoted)
{
    static const char plain[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
    size_t written = 0;
    for (size_t at = 0; at < text.size;) {
        uint32_t c;
        const size_t length = idem_utf8_read(text.data + at, text.size - at, &c);
        if (length > 0 && !steers_terminal(c) && !(quoted && (c == '"' || c == '\\'))) {
            at += length;
            continue;
        }
        fwrite_unlocked(text.data + written, 1, at - written, out);
        const char *const known = c < 0x80 ? memchr(plain, (int)c, sizeof plain - 1) : NULL;
        if (known && length > 0)
            fprintf(out, "\\%c", escaped[known - plain]);
        else
            fprintf(out, "\\u%04" PRIx32, length > 0 ? c : 0xfffd);
        written = at += length > 0 ? length : 1;
    }
    fwrite_unlocked(text.data + written, 1, text.size - written, out);
}

void idem_json_write_string(FILE *out, idem_bytes text)
{
    putc_unlocked('"', out);
    write_escaped(out, text, true);
    putc_unlocked('"', out);
}

void idem_json_write_bare(FILE *out, idem_bytes text)
{
    write_escaped(out, text, false);
}
