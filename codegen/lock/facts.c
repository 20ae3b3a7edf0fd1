#include "lock/facts.h"

#include "base/text.h"
#include "base/words.h"

#include <string.h>

static const struct {
    const char *word;
    size_t least_words;
    const char *needed_option;
} kinds[FACT_KINDS] = {
    [FACT_FORMAT] = { "format", 0, NULL },        [FACT_COMMAND] = { "command", 2, "takes" },
    [FACT_FORMERLY] = { "formerly", 2, "takes" }, [FACT_EVENT] = { "event", 1, "holds" },
    [FACT_HANDLER] = { "handler", 0, NULL },      [FACT_ROUTE] = { "route", 0, NULL },
    [FACT_STRUCT] = { "struct", 2, NULL },        [FACT_ENUM] = { "enum", 2, NULL },
};

static text_list split(char *line)
{
    text_list words = { 0 };
    for (const char *word; (word = idem_next_word(&line));)
        LIST_APPEND(words, word);
    return words;
}

static void report_damage(place at, const char *problem)
{
    report(at, "bad-lock", "%s", problem);
    advise(at, "restore the file from version control, or use the idem-gen that wrote it");
}

static void add_fact(facts *into, text_list words, place at)
{
    fact *const added = NEW(fact, .place = at);
    while (added->kind < FACT_KINDS && !equal(kinds[added->kind].word, words.items[0]))
        added->kind++;
    const bool is_known = added->kind < FACT_KINDS && words.count >= 2;
    if (is_known) {
        added->name = words.items[1];
        added->words = (text_list){ words.items + 2, words.count - 2 };
    }
    if (!is_known || added->words.count < kinds[added->kind].least_words ||
        (kinds[added->kind].needed_option && !value_of(added, kinds[added->kind].needed_option)) ||
        (added->kind == FACT_FORMAT && !equal(added->name, LOCK_FORMAT))) {
        report_damage(at, "this idem-gen cannot read this line of the lock file");
        return;
    }

    fact_list *namesakes = table_find(&into->by_name[added->kind], added->name);
    if (!namesakes)
        table_add(&into->by_name[added->kind], added->name, namesakes = NEW(fact_list, 0));
    LIST_APPEND(*namesakes, added);
    LIST_APPEND(into->all, added);
}

const facts *read_facts(const source_file *file)
{
    facts *const read = NEW(facts, .has_conflict = false);
    char *const text = copy_text(file->text, file->size);
    const size_t errors = error_count();
    bool in_merge_base = false;
    place at = { .file = file };
    for (char *line = text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0), *end;
         line < text + file->size && error_count() == errors; line = end + 1) {
        end = strchrnul(line, '\n');
        *end = '\0';
        at.offset = (unsigned)(line - text);
        if (strspn(line, "<|=>") >= strlen("<<<<<<<")) {
            read->has_conflict = true;
            in_merge_base = *line == '|';
            continue;
        }
        const text_list words = split(line);
        if (words.count > 0 && *words.items[0] != '#' && !in_merge_base)
            add_fact(read, words, at);
    }
    if (error_count() == errors && find_facts(read, FACT_FORMAT, LOCK_FORMAT).count == 0)
        report_damage((place){ file, 0 }, "the lock file does not say its format");
    return read;
}

fact_list find_facts(const facts *in, fact_kind kind, const char *name)
{
    const fact_list *const found = table_find(&in->by_name[kind], name);
    return found ? *found : (fact_list){ 0 };
}

/* The value of the first such word from `*next` on, which then is the word after it. */
static const char *next_value(const fact *of, const char *option, size_t *next)
{
    const size_t length = strlen(option);
    while (*next < of->words.count) {
        const bool is_option = of->kind != FACT_STRUCT || *next >= 2;
        const char *const word = of->words.items[(*next)++];
        if (is_option && strncmp(word, option, length) == 0 && word[length] == '=')
            return word + length + 1;
    }
    return NULL;
}

text_list values_of(const fact *of, const char *option)
{
    text_list values = { 0 };
    size_t next = 0;
    for (const char *value; (value = next_value(of, option, &next));)
        LIST_APPEND(values, value);
    return values;
}

const char *value_of(const fact *of, const char *option)
{
    return next_value(of, option, &(size_t){ 0 });
}

bool has_value(const fact *of, const char *option, const char *value)
{
    const text_list values = values_of(of, option);
    LIST_FOREACH (const char, each, values)
        if (equal(each, value))
            return true;
    return false;
}

static const char *in_one_text(const fact *of)
{
    const char *text = format("%d\n%s", of->kind, of->name);
    LIST_FOREACH (const char, word, of->words)
        text = format("%s\n%s", text, word);
    return text;
}

static size_t count_facts(const source_file *written)
{
    size_t count = 0;
    for (size_t i = 1; i < written->size; i++)
        count += written->text[i - 1] == '\n' && written->text[i] != '\n';
    return count;
}

bool are_same_facts(const facts *read, const source_file *written)
{
    if (read->has_conflict || read->all.count != count_facts(written))
        return false;
    table said = { 0 };
    LIST_FOREACH (const fact, each, read->all)
        table_add(&said, in_one_text(each), &said);
    const facts *const other = read_facts(written);
    LIST_FOREACH (const fact, each, other->all)
        if (!table_find(&said, in_one_text(each)))
            return false;
    return true;
}
