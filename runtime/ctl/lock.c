#include "ctl/lock.h"

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"
#include "codec/walk.h"

#include <idem/events.h>

#include <limits.h>
#include <msgpack.h>

/* A line's words, and then NULL. A struct's line is: struct, its name, a field, its type, options.
 */
typedef const char *const *fact;

/* A type that is being built. Sizes come last, since types may point to each other. */
typedef struct draft {
    idem_type type;
    const char *name; /* of a struct or a union */
    idem_field *fields;
    struct draft *older;
} draft;

typedef struct lock_file {
    const fact *facts; /* and then NULL */
    idem_arena *memory;
    draft *newest;
    bool lacks_memory;
} lock_file;

static const fact *read_facts(const char *text, idem_arena *memory)
{
    idem_buffer facts = { .arena = memory };
    char *rest = idem_arena_copy(memory, text, strlen(text));
    bool failed = !rest;
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        idem_buffer words = { .arena = memory };
        for (const char *word = ""; word;) {
            word = idem_next_word(&line);
            idem_buffer_append(&words, &word, sizeof word);
        }
        const fact read = (fact)(void *)words.data;
        failed |= words.failed;
        if (!words.failed && read[0] && read[1])
            idem_buffer_append(&facts, &read, sizeof read);
    }
    idem_buffer_append(&facts, &(fact){ NULL }, sizeof(fact));
    return failed || facts.failed ? NULL : (const fact *)(void *)facts.data;
}

/* What follows `prefix`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *option(fact words, const char *prefix)
{
    for (words += 2; *words; words++)
        if (after(*words, prefix))
            return after(*words, prefix);
    return NULL;
}

static bool is_about(fact words, const char *kind, const char *name)
{
    return strcmp(words[0], kind) == 0 && strcmp(words[1], name) == 0;
}

static void *allocate(lock_file *lock, size_t size)
{
    void *const memory = idem_arena_alloc(lock->memory, size);
    lock->lacks_memory |= !memory;
    return memory;
}

/* The lines that describe one struct's fields or one enum's enumerators, or NULL. */
static fact *lines_of(lock_file *lock, const char *kind, const char *name, size_t *count)
{
    size_t all = 0;
    while (lock->facts[all])
        all++;
    fact *const lines = allocate(lock, all * sizeof *lines);
    *count = 0;
    for (const fact *each = lock->facts; lines && *each; each++)
        if (is_about(*each, kind, name) && (*each)[2] && (*each)[3])
            lines[(*count)++] = *each;
    return lines;
}

/* A custom codec's functions are in the program, so here its value is its msgpack. */

static int pack_raw(msgpack_packer *packer, const void *value)
{
    const idem_bytes raw = IDEM_LOAD(idem_bytes, value);
    return raw.data ? packer->callback(packer->data, (const char *)raw.data, raw.size)
                    : msgpack_pack_nil(packer);
}

static int unpack_raw(const msgpack_object *object, void *value, idem_arena *memory)
{
    idem_buffer raw = { .arena = memory };
    const int failed = msgpack_pack_object(&(msgpack_packer){ &raw, idem_append_packed }, *object);
    memcpy(value, &(idem_bytes){ raw.data, raw.size }, sizeof(idem_bytes));
    return failed;
}

static const idem_custom_codec raw_codec = { pack_raw, unpack_raw };

/* Types. A step that fails has met a damaged file, unless memory is lacking. */

static const idem_type *read_type(lock_file *lock, const char *text, unsigned levels);

static bool read_enumerators(lock_file *lock, const char *name, idem_type *type)
{
    const fact *const lines = lines_of(lock, "enum", name, &type->length);
    idem_enumerator *const all = allocate(lock, type->length * sizeof *all);
    for (size_t i = 0; all && i < type->length; i++)
        all[i] =
            (idem_enumerator){ lines[i][2], strlen(lines[i][2]), strtoll(lines[i][3], NULL, 10) };
    type->enumerators = all;
    return all && type->length > 0;
}

static const void *read_usual(lock_file *lock, const idem_type *type, const char *text)
{
    unsigned char *const usual = allocate(lock, type->size);
    if (!usual)
        return NULL;
    if (type->kind == IDEM_KIND_STRING)
        IDEM_STORE(const char *, usual, text);
    else if (type->kind == IDEM_KIND_TEXT)
        memcpy(usual, text, strnlen(text, type->size));
    else if (type->kind == IDEM_KIND_FLOAT)
        idem_store_real(type, usual, &(idem_token){ IDEM_TOKEN_DOUBLE, .real = strtod(text, NULL) },
                        true);
    else if (idem_is_number(type))
        idem_store_integer(type, usual, idem_integer_of(type, (uint64_t)strtoll(text, NULL, 10)));
    else
        return NULL;
    return usual;
}

static bool read_cases(lock_file *lock, fact line, idem_field *field)
{
    idem_buffer cases = { .arena = lock->memory };
    for (fact word = line + 4; *word; word++)
        if (after(*word, "case="))
            idem_buffer_append(&cases, &(int64_t){ strtoll(after(*word, "case="), NULL, 10) },
                               sizeof(int64_t));
    field->cases = (const int64_t *)(void *)cases.data;
    field->case_count = (uint32_t)(cases.size / sizeof(int64_t));
    lock->lacks_memory |= cases.failed;
    return !cases.failed;
}

/* Point `*link` to the integer field that an option names, if the line has that option. */
static bool link_sibling(draft *holder, const char *name, bool is_tag, const idem_field **link)
{
    if (!name)
        return true;
    *link = idem_find_field(&holder->type, idem_text(name));
    if (!*link || (*link)->type->kind > IDEM_KIND_UINT)
        return false;
    idem_field *const sibling = &holder->fields[*link - holder->fields];
    sibling->is_tag |= is_tag;
    sibling->is_count = !sibling->is_tag;
    return true;
}

static bool has_endless_tags(const idem_field *field)
{
    for (unsigned levels = IDEM_DEPTH_MAX; field && levels > 0; levels--)
        field = field->tag;
    return field != NULL;
}

static int by_field_name(const void *left, const void *right)
{
    return strcmp((*(const fact *)left)[2], (*(const fact *)right)[2]);
}

static bool read_fields(lock_file *lock, draft *holder)
{
    size_t count;
    fact *const lines = lines_of(lock, "struct", holder->name, &count);
    idem_field *const fields = allocate(lock, count * sizeof *fields);
    if (!lines || !fields)
        return false;
    qsort(lines, count, sizeof *lines, by_field_name);
    holder->type.fields = holder->fields = fields;
    holder->type.length = count;
    for (size_t i = 0; i < count; i++) {
        const char *const usual = option(lines[i], "default=");
        fields[i] = (idem_field){ .name = lines[i][2],
                                  .name_length = strlen(lines[i][2]),
                                  .type = read_type(lock, lines[i][3], IDEM_DEPTH_MAX) };
        if (!fields[i].type || !read_cases(lock, lines[i], &fields[i]) ||
            (usual && !(fields[i].usual = read_usual(lock, fields[i].type, usual))))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (!link_sibling(holder, option(lines[i], "count="), false, &fields[i].count) ||
            !link_sibling(holder, option(lines[i], "tag="), true, &fields[i].tag) ||
            has_endless_tags(&fields[i]))
            return false;
    return true;
}

static draft *new_draft(lock_file *lock, idem_type type, const char *name)
{
    draft *const made = allocate(lock, sizeof *made);
    if (made) {
        *made = (draft){ .type = type, .name = name, .older = lock->newest };
        lock->newest = made;
    }
    return made;
}

static const idem_type *read_record(lock_file *lock, idem_kind kind, const char *name)
{
    for (const draft *each = lock->newest; each; each = each->older)
        if (each->name && strcmp(each->name, name) == 0)
            return &each->type;
    draft *const made = new_draft(lock, (idem_type){ .kind = kind }, name);
    return made && read_fields(lock, made) ? &made->type : NULL;
}

/* The words that start a type. A number may follow, as in int16 and text[24]. */
static const struct type_word {
    const char *word;
    idem_kind kind;
    size_t size; /* 0: it depends on the number, or on other types */
} type_words[] = {
    { "array[", IDEM_KIND_ARRAY, 0 },
    { "array", IDEM_KIND_LIST, sizeof(void *) },
    { "bool", IDEM_KIND_BOOL, sizeof(bool) },
    { "bytes[", IDEM_KIND_BYTES, 0 },
    { "bytes", IDEM_KIND_BLOB, sizeof(void *) },
    { "char", CHAR_MIN < 0 ? IDEM_KIND_INT : IDEM_KIND_UINT, 1 },
    { "codec", IDEM_KIND_CUSTOM, sizeof(idem_bytes) },
    { "double", IDEM_KIND_FLOAT, sizeof(double) },
    { "enum", IDEM_KIND_INT, sizeof(int64_t) },
    { "float", IDEM_KIND_FLOAT, sizeof(float) },
    { "int", IDEM_KIND_INT, sizeof(int64_t) },
    { "long", IDEM_KIND_INT, sizeof(long) },
    { "opaque[", IDEM_KIND_BYTES, 0 },
    { "optional", IDEM_KIND_OPTIONAL, sizeof(void *) },
    { "string", IDEM_KIND_STRING, sizeof(char *) },
    { "struct", IDEM_KIND_STRUCT, 0 },
    { "text[", IDEM_KIND_TEXT, 0 },
    { "uint", IDEM_KIND_UINT, sizeof(int64_t) },
    { "ulong", IDEM_KIND_UINT, sizeof(long) },
    { "union", IDEM_KIND_UNION, 0 },
    { NULL, IDEM_KIND_BOOL, 0 },
};

static const idem_type *read_type(lock_file *lock, const char *text, unsigned levels)
{
    const struct type_word *known = type_words;
    while (known->word && !after(text, known->word))
        known++;
    if (!known->word || levels == 0)
        return NULL;
    const size_t number = strtoul(after(text, known->word), NULL, 10);
    const char *const inner = strchr(text, ':') ? strchr(text, ':') + 1 : "";
    idem_type type = { .kind = known->kind, .size = known->size };
    bool is_sound = number <= IDEM_REACH_MAX;
    switch (type.kind) {
    case IDEM_KIND_STRUCT:
    case IDEM_KIND_UNION:
        return read_record(lock, type.kind, inner);
    case IDEM_KIND_INT:
    case IDEM_KIND_UINT:
        type.width = number & 0x7f;
        is_sound = number <= 8 * type.size && (!*inner || read_enumerators(lock, inner, &type));
        break;
    case IDEM_KIND_TEXT:
    case IDEM_KIND_BYTES:
        type.size = type.length = number;
        type.is_text = true;
        break;
    case IDEM_KIND_ARRAY:
    case IDEM_KIND_LIST:
    case IDEM_KIND_OPTIONAL:
        type.length = number;
        is_sound = is_sound && (type.element = read_type(lock, inner, levels - 1));
        break;
    case IDEM_KIND_CUSTOM:
        type.codec = &raw_codec;
        type.alignment = 1;
        break;
    default:
        break;
    }
    const draft *const made = is_sound ? new_draft(lock, type, NULL) : NULL;
    return made ? &made->type : NULL;
}

/* The codec reads a field at any alignment, and a union's members need not overlap. */
static bool lay_out(const idem_type *type, unsigned levels)
{
    draft *const own = (draft *)(uintptr_t)type;
    size_t size = 0;
    if (type->size > 0 || levels == 0)
        return levels > 0;
    if (type->kind == IDEM_KIND_ARRAY &&
        (!lay_out(type->element, levels - 1) ||
         __builtin_mul_overflow(type->length, type->element->size, &size)))
        return false;
    for (size_t i = 0; own->fields && i < type->length && size <= IDEM_REACH_MAX; i++) {
        if (!lay_out(own->fields[i].type, levels - 1))
            return false;
        own->fields[i].offset = size;
        size += own->fields[i].type->size;
    }
    own->type.size = size;
    return size <= IDEM_REACH_MAX;
}

static fact find_handler(const lock_file *lock, const char *name)
{
    const char *takes = NULL;
    for (const fact *each = lock->facts; *each; each++) {
        if (is_about(*each, "command", name) || is_about(*each, "handler", name))
            return *each;
        if (is_about(*each, "formerly", name))
            takes = option(*each, "takes=");
    }
    for (const fact *each = lock->facts; takes && *each; each++) {
        const char *const its = option(*each, "takes=");
        if (strcmp((*each)[0], "command") == 0 && its && strcmp(its, takes) == 0)
            return *each;
    }
    return NULL;
}

idem_status idem_lock_result_type(const char *lock, const char *name, idem_arena *memory,
                                  const idem_type **type, idem_error *error)
{
    lock_file read = { .facts = read_facts(lock, memory), .memory = memory };
    if (!read.facts)
        return idem_error_no_memory(error);
    const fact handler = find_handler(&read, name);
    if (!handler)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the lock file has no command or event handler named '%s'", name);
    const char *const gives = option(handler, "gives=");
    *type = read_record(&read, IDEM_KIND_STRUCT, gives ? gives : "");
    bool is_sound = *type != NULL;
    for (const draft *each = read.newest; is_sound && each; each = each->older)
        is_sound = lay_out(&each->type, IDEM_DEPTH_MAX + 2);
    if (read.lacks_memory)
        return idem_error_no_memory(error);
    return is_sound ? IDEM_OK
                    : idem_error_set(error, IDEM_ERR_ARGUMENT,
                                     "the lock file is damaged, or is from a later release");
}
