/* Reports a break with its two ways on: the fix, and the command that accepts it. */
#include "base/text.h"
#include "lock/judge.h"

#include <string.h>
#include <unistd.h>

static const char *for_shell(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=.,:/@%";
    if (*word && !word[strspn(word, plain)])
        return word;
    char *const quoted = allocate(4 * strlen(word) + sizeof "''");
    char *end = stpcpy(quoted, "'");
    for (; *word; word++)
        end = stpcpy(end, *word == '\'' ? "'\\''" : (char[]){ *word, '\0' });
    stpcpy(end, "'");
    return quoted;
}

/* A build system runs idem-gen in a folder and with flags that the user never sees. */
static const char *accepting_command(const lock_request *request, const char *name)
{
    char *const folder = getcwd(NULL, 0);
    const char *const start = folder ? format("cd %s && ", for_shell(folder)) : "";
    free(folder);

    const text_list *const arguments = &request->arguments;
    const char *text =
        format("%s%s --accept %s", start, for_shell(arguments->items[0]), for_shell(name));
    for (size_t i = 1; i < arguments->count; i++)
        if (!equal(arguments->items[i], "--locked"))
            text = format("%s %s", text, for_shell(arguments->items[i]));
    return text;
}

void report_breach(judge *self, const breach *found)
{
    LIST_FOREACH (const char, name, self->request->accepted) {
        if (equal(name, found->name)) {
            table_add(&self->accepted, name, self);
            return;
        }
    }
    if (table_add(&self->reported, format("%s\n%s", found->name, found->problem), self))
        return;
    const place fix_at = found->fix_at.file ? found->fix_at : found->at;
    report(found->at, found->diagnostic, "%s", found->problem);
    advise(fix_at, "%s", found->fix);
    advise(fix_at, "or, if no stored record relies on it, run: %s",
           accepting_command(self->request, found->name));
}

void check_accepted_used(const judge *self)
{
    LIST_FOREACH (const char, name, self->request->accepted) {
        if (table_find(&self->accepted, name))
            continue;
        report((place){ 0 }, "nothing-to-accept", "no change to %s breaks %s", for_shell(name),
               self->request->path);
        advise((place){ 0 }, "give --accept once, by hand, with the name that the error shows");
    }
}
