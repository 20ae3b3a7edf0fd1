/* What the headers' text shows, and their declarations do not: macros, and code under #if. */
#include "base/text.h"
#include "check/checks.h"

#include <ctype.h>
#include <string.h>

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static const char *past_blanks(const char *at, const char *end)
{
    while (at < end && isblank((unsigned char)*at))
        at++;
    return at;
}

static const char *word_at(const char *at, const char *end)
{
    size_t length = 0;
    while (at + length < end && is_word_letter(at[length]))
        length++;
    return copy_text(at, length);
}

/* Where the next `wanted` ends, or NULL. */
static const char *past(const char *wanted, const char *from, const char *end)
{
    const char *const found = memmem(from, (size_t)(end - from), wanted, strlen(wanted));
    return found ? found + strlen(wanted) : NULL;
}

static bool follows_define(const char *word, const source_file *file)
{
    while (word > file->text && isblank((unsigned char)word[-1]))
        word--;
    const size_t length = strlen("define");
    return (size_t)(word - file->text) >= length && starts_with(word - length, "define");
}

void find_unseen_key_functions(plan *into)
{
    table seen[2] = { 0 };
    LIST_FOREACH (const source_file, file, into->model->files) {
        const char *const end = file->text + file->size;
        for (const char *at = file->text; (at = past("idempotency_key", at, end));) {
            const char *const next = past_blanks(at, end);
            if (next == end || *next != '(')
                continue;
            const char *start = at;
            while (start > file->text && is_word_letter(start[-1]))
                start--;
            const char *const name = word_at(start, at);
            const bool is_macro = next == at && follows_define(start, file);
            if (isdigit((unsigned char)*name) || table_find(&into->model->places_by_name, name) ||
                table_add(&seen[is_macro], name, seen))
                continue;
            text_list *const list = is_macro ? &into->key_macros : &into->unseen_key_functions;
            LIST_APPEND(*list, name);
        }
    }
}

static bool uses_one_of(const char *expression, const table *names)
{
    const char *const end = expression + strlen(expression);
    for (const char *at = expression; at < end; at++) {
        const char *const word = word_at(at, end);
        if (*word && table_find(names, word))
            return true;
        at += strlen(word);
    }
    return false;
}

void expand_undefined_macros(const model *source)
{
    table undefined = { 0 };
    LIST_FOREACH (source_file, file, source->files) {
        const char *const end = file->text + file->size;
        for (const char *at = file->text; (at = past("undef", at, end));)
            table_add(&undefined, word_at(past_blanks(at, end), end), file);
    }
    LIST_FOREACH (annotation, mark, source->annotations)
        if (mark->expanded && !equal(mark->argument, mark->expanded) &&
            uses_one_of(mark->argument, &undefined))
            mark->argument = mark->expanded;
}
