#include "ctl/lock.h"

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"

#include <math.h>

/* A line's words, and then NULL. A struct's line is: struct, its name, a field, its type, options.
 */
typedef const char *const *fact;

typedef struct lock_file {
    const fact *facts; /* and then NULL */
    idem_error *error;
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

static bool is_field_of(fact words, const char *holder)
{
    return is_about(words, "struct", holder) && words[2] && words[3];
}

static bool is_named(const msgpack_object_kv *given, const char *name)
{
    return name && given->key.via.str.size == strlen(name) &&
           strcmp(given->key.via.str.ptr, name) == 0;
}

static msgpack_object *member(const msgpack_object *map, const char *name)
{
    for (size_t i = 0; i < map->via.map.size; i++)
        if (is_named(&map->via.map.ptr[i], name))
            return &map->via.map.ptr[i].val;
    return NULL;
}

/* Single values */

static bool is_integer(const msgpack_object *value)
{
    return value->type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
           value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
}

/* Such as uint16 or int3. A long may have 64 bits, and an enum either sign. */
static bool fits_integer(const msgpack_object *value, const char *type)
{
    const bool is_unsigned = *type == 'u';
    const char *const width = after(type + is_unsigned, "int");
    const unsigned long bits = width ? strtoul(width, NULL, 10) : 64;
    if (!is_integer(value) || bits == 0 || bits > 64)
        return false;
    if (value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
        return !is_unsigned && ~value->via.u64 >> (bits - 1) == 0;
    return value->via.u64 >> (bits - 1) <= is_unsigned;
}

static bool fit_real(msgpack_object *value, bool single)
{
    if (value->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        value->via.f64 = (double)value->via.u64;
    else if (value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
        value->via.f64 = (double)value->via.i64;
    else if (value->type != MSGPACK_OBJECT_FLOAT64 && value->type != MSGPACK_OBJECT_FLOAT32)
        return false;
    value->type = single ? MSGPACK_OBJECT_FLOAT32 : MSGPACK_OBJECT_FLOAT64;
    return !single || !isfinite(value->via.f64) || isfinite((float)value->via.f64);
}

/* The N of text[N] and its like. */
static size_t capacity(const char *type)
{
    const char *const bracket = type + strcspn(type, "[:");
    return *bracket == '[' ? strtoul(bracket + 1, NULL, 10) : SIZE_MAX;
}

static bool fits_bytes(const msgpack_object *value, const char *type, bool is_text)
{
    if (value->type != MSGPACK_OBJECT_STR && value->type != MSGPACK_OBJECT_BIN)
        return value->type == MSGPACK_OBJECT_NIL;
    const msgpack_object_bin bytes = value->via.bin;
    return bytes.size <= capacity(type) && !(is_text && memchr(bytes.ptr, '\0', bytes.size));
}

/* Structs and arrays */

static bool refuse(const lock_file *lock, const char *field, const char *fault, const char *detail)
{
    idem_error_set(lock->error, IDEM_ERR_ARGUMENT, "the result's '%s' %s%s", field, fault, detail);
    return false;
}

static bool check_struct(const lock_file *lock, const char *holder, msgpack_object *map,
                         const msgpack_object *tag);

static bool check_value(const lock_file *lock, fact field, const char *type, msgpack_object *value,
                        const msgpack_object *tag)
{
    const char *const colon = strchr(type, ':');
    const bool is_array = value->type == MSGPACK_OBJECT_ARRAY;
    bool fits = value->type == MSGPACK_OBJECT_NIL;
    if (after(type, "struct:") || after(type, "union:")) {
        if (value->type == MSGPACK_OBJECT_MAP)
            return check_struct(lock, colon + 1, value, tag);
        fits = false;
    } else if (after(type, "optional:")) {
        const bool is_wrapped = after(colon, ":string") || after(colon, ":optional:");
        if (!fits && (!is_wrapped || (is_array && value->via.array.size == 1)))
            return check_value(lock, field, colon + 1, is_wrapped ? value->via.array.ptr : value,
                               tag);
    } else if (after(type, "array") && colon) {
        fits = is_array ? value->via.array.size <= capacity(type)
                        : fits && (option(field, "count=") != NULL);
        for (size_t i = 0; fits && is_array && i < value->via.array.size; i++)
            if (!check_value(lock, field, colon + 1, &value->via.array.ptr[i], tag))
                return false;
    } else if (after(type, "string") || after(type, "text[")) {
        fits = fits_bytes(value, type, true);
    } else if (after(type, "bytes") || after(type, "opaque[")) {
        fits = fits_bytes(value, type, false);
    } else if (after(type, "float") || after(type, "double")) {
        fits = fit_real(value, *type == 'f');
    } else if (after(type, "bool")) {
        fits = value->type == MSGPACK_OBJECT_BOOLEAN;
    } else {
        fits = after(type, "codec:") || fits_integer(value, type);
    }
    return fits || refuse(lock, field[2], "does not fit its type, ", field[3]);
}

static bool is_live(fact field, const msgpack_object *tag)
{
    for (fact word = field + 4; *word; word++) {
        const char *const number = after(*word, "case=");
        if (number && tag && is_integer(tag) && strtoll(number, NULL, 10) == tag->via.i64)
            return true;
    }
    return !option(field, "case=");
}

static bool agrees_with_count(const msgpack_object *value, const msgpack_object *count)
{
    const uint64_t length = value->type == MSGPACK_OBJECT_NIL     ? 0
                            : value->type == MSGPACK_OBJECT_ARRAY ? value->via.array.size
                                                                  : value->via.bin.size;
    return !count || count->via.u64 == length;
}

/* A missing field would replay as zero, which is seldom what was meant. */
static bool check_struct(const lock_file *lock, const char *holder, msgpack_object *map,
                         const msgpack_object *tag)
{
    size_t known = 0;
    for (const fact *each = lock->facts; *each; each++) {
        const fact field = *each;
        if (!is_field_of(field, holder))
            continue;
        msgpack_object *const value = member(map, field[2]);
        const char *const tag_name = option(field, "tag=");
        const msgpack_object *const own_tag = tag_name ? member(map, tag_name) : tag;
        if (is_live(field, own_tag) != (value != NULL))
            return refuse(lock, field[2], value ? "is not selected by its tag" : "is missing", "");
        if (value && !check_value(lock, field, field[3], value, own_tag))
            return false;
        if (value && !agrees_with_count(value, member(map, option(field, "count="))))
            return refuse(lock, field[2], "disagrees with its count, ", option(field, "count="));
        known += value != NULL;
    }
    return known >= map->via.map.size ||
           refuse(lock, holder, "has been given a field that it lacks", "");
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

idem_status idem_lock_check_result(const char *lock, const char *name, msgpack_object *result,
                                   idem_arena *memory, idem_error *error)
{
    const lock_file read = { read_facts(lock, memory), error };
    if (!read.facts)
        return idem_error_no_memory(error);
    const fact handler = find_handler(&read, name);
    if (!handler)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the lock file has no command or event handler named '%s'", name);
    const char *const gives = option(handler, "gives=");
    if (!gives && result->via.map.size > 0)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "'%s' has no result, so give {}", name);
    return !gives || check_struct(&read, gives, result, NULL) ? IDEM_OK : IDEM_ERR_ARGUMENT;
}
