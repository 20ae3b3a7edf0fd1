#include "base/json.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <string.h>

enum { ESCAPE_SIZE = sizeof "\\u0000" };

/* Remove and return the start of `*text` that needs no escape, and then one character that does. */
static idem_bytes take_run(idem_bytes *text, bool quoted, char escape[ESCAPE_SIZE])
{
    static const char plain[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
    idem_bytes run = { text->data, 0 };
    size_t length = 0;
    *escape = '\0';
    for (; run.size < text->size; run.size += length, length = 0) {
        uint32_t c;
        length = idem_utf8_read(run.data + run.size, text->size - run.size, &c);
        if (length > 0 && !idem_steers_terminal(c) && !(quoted && (c == '"' || c == '\\')))
            continue;
        const char *const known = c < 0x80 ? memchr(plain, (int)c, sizeof plain - 1) : NULL;
        if (known && length > 0)
            memcpy(escape, (char[]){ '\\', escaped[known - plain], '\0' }, 3);
        else
            snprintf(escape, ESCAPE_SIZE, "\\u%04" PRIx16, (uint16_t)(length > 0 ? c : 0xfffd));
        length += length == 0;
        break;
    }
    text->data += run.size + length;
    text->size -= run.size + length;
    return run;
}

static void write_escaped(FILE *out, idem_bytes text, bool quoted)
{
    for (char escape[ESCAPE_SIZE]; text.size > 0; fputs_unlocked(escape, out)) {
        const idem_bytes run = take_run(&text, quoted, escape);
        fwrite_unlocked(run.data, 1, run.size, out);
    }
}

void idem_json_append_string(idem_buffer *out, idem_bytes text)
{
    idem_buffer_append(out, "\"", 1);
    for (char escape[ESCAPE_SIZE]; text.size > 0; idem_buffer_append(out, escape, strlen(escape))) {
        const idem_bytes run = take_run(&text, true, escape);
        idem_buffer_append(out, run.data, run.size);
    }
    idem_buffer_append(out, "\"", 1);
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
