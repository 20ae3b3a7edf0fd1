#include "base/diagnostics.h"

#include "base/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { SHOWN_BYTES_EACH_SIDE = 200 };

static size_t errors;
static place last_shown;

static bool ends_line(char byte)
{
    return byte == '\n' || byte == '\r';
}

typedef struct position {
    unsigned line, line_start;
} position;

/* Only an error needs its line, so it is counted here, from the last mark before it. */
static position position_of(place at)
{
    enum { STRIDE = 4096 };
    static table marks_by_path;
    const char *const text = at.file->text;
    position *marks = table_find(&marks_by_path, at.file->path);
    if (!marks) {
        marks = allocate((at.file->size / STRIDE + 1) * sizeof *marks);
        marks[0].line = 1;
        table_add(&marks_by_path, at.file->path, marks);
    }
    size_t mark = at.offset / STRIDE;
    while (marks[mark].line == 0)
        mark--;
    position reached = marks[mark];
    for (unsigned i = (unsigned)mark * STRIDE; i < at.offset; i++) {
        const bool goes_on = text[i] == '\r' && i + 1 < at.file->size && text[i + 1] == '\n';
        if (ends_line(text[i]) && !goes_on)
            reached = (position){ reached.line + 1, i + 1 };
        if ((i + 1) % STRIDE == 0)
            marks[(i + 1) / STRIDE] = reached;
    }
    return reached;
}

static void show_source(place at, unsigned line)
{
    const char *const text = at.file->text;
    const size_t first = at.file->size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    size_t start = at.offset;
    size_t end = at.offset;
    while (start > first && at.offset - start < SHOWN_BYTES_EACH_SIDE &&
           !ends_line(text[start - 1]))
        start--;
    while (end < at.file->size && end - at.offset < SHOWN_BYTES_EACH_SIDE && !ends_line(text[end]))
        end++;

    fprintf(stderr, "%5u | %.*s\n      | ", line, (int)(end - start), text + start);
    for (size_t i = start; i < at.offset; i++)
        if ((text[i] & 0xc0) != 0x80) /* one column for each UTF-8 character */
            fputc(text[i] == '\t' ? '\t' : ' ', stderr);
    fputs("^\n", stderr);
}

IDEM_PRINTF(4, 0)
static void print(place at, const char *level, const char *name, const char *pattern,
                  va_list arguments)
{
    const position found = at.file ? position_of(at) : (position){ 0 };
    if (at.file)
        fprintf(stderr, "%s:%u:%u: %s: ", at.file->path, found.line,
                at.offset - found.line_start + 1, level);
    else
        fprintf(stderr, "idem-gen: %s: ", level);
    vfprintf(stderr, pattern, arguments);
    if (name)
        fprintf(stderr, " [%s]", name);
    fputc('\n', stderr);

    if (at.file && (name || at.file != last_shown.file || at.offset != last_shown.offset))
        show_source(at, found.line);
    last_shown = at;
}

void report(place at, const char *name, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    print(at, "error", name, pattern, arguments);
    va_end(arguments);
    errors++;
}

void advise(place at, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    print(at, "note", NULL, pattern, arguments);
    va_end(arguments);
}

size_t error_count(void)
{
    return errors;
}

void fail(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    print((place){ 0 }, "error", NULL, pattern, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}
