#include "lock/describe.h"

#include "base/buffer.h"
#include "base/text.h"
#include "lock/facts.h"

#include <inttypes.h>
#include <string.h>

static const char *describe_integer(const c_type *type, const member *in)
{
    static const char *const words[2][9] = {
        { [1] = "int8", [2] = "int16", [4] = "int32", [8] = "int64" },
        { [1] = "uint8", [2] = "uint16", [4] = "uint32", [8] = "uint64" },
    };
    if (type->kind == TYPE_BOOL)
        return "bool";
    if (type->kind == TYPE_ENUM)
        return in->bit_width ? format("enum[%u]:%s", in->bit_width, type->enumeration->name)
                             : format("enum:%s", type->enumeration->name);
    if (type->kind == TYPE_CHAR) /* its sign depends on the target */
        return in->bit_width ? format("char[%u]", in->bit_width) : "char";
    if (in->bit_width)
        return format("%sint%u", type->is_unsigned ? "u" : "", in->bit_width);
    if (in->is_long)
        return type->is_unsigned ? "ulong" : "long";
    return words[type->is_unsigned][type->size];
}

bool is_raw_memory(const shape *of)
{
    return of->kind == IDEM_KIND_BYTES &&
           !(of->type->kind == TYPE_ARRAY && is_letter(of->type->target));
}

const char *describe_shape(const shape *of, const member *in)
{
    const c_type *const type = of->type;
    const bool is_fixed = type->kind == TYPE_ARRAY && !type->is_flexible;
    switch (of->kind) {
    case IDEM_KIND_FLOAT:
        return type->size == sizeof(float) ? "float" : "double";
    case IDEM_KIND_STRING:
        return "string";
    case IDEM_KIND_TEXT:
        return format("text[%zu]", type->size);
    case IDEM_KIND_BYTES:
    case IDEM_KIND_BLOB:
        if (is_raw_memory(of))
            return format("opaque[%zu]", type->size);
        return is_fixed ? format("bytes[%zu]", type->size) : "bytes";
    case IDEM_KIND_ARRAY:
    case IDEM_KIND_LIST:
        return is_fixed ? format("array[%zu]:%s", type->length, describe_shape(of->element, in))
                        : format("array:%s", describe_shape(of->element, in));
    case IDEM_KIND_OPTIONAL:
        return format("optional:%s", describe_shape(of->element, in));
    case IDEM_KIND_STRUCT:
    case IDEM_KIND_UNION:
        return format("%s:%s", of->kind == IDEM_KIND_UNION ? "union" : "struct", of->layout->id);
    case IDEM_KIND_CUSTOM:
        return format("codec:%s", of->codec->pack);
    default:
        return describe_integer(type, in);
    }
}

const char *describe_part(const field *of)
{
    return of->shape->kind == IDEM_KIND_BYTES && !of->count
               ? format("%s[%zu]", of->name, of->shape->type->size)
               : of->name;
}

const char *describe_usual(const field *of)
{
    const constants *const given = of->usual ? of->usual->constants : NULL;
    if (!given)
        return NULL;
    if (given->text)
        return *given->text || of->shape->kind == IDEM_KIND_STRING ? given->text : NULL;
    const char *const number =
        given->is_real ? format("%.17g", given->real) : format("%" PRId64, *given->values.items[0]);
    return equal(number, "0") ? NULL : number;
}

/* Lines */

static void put(idem_buffer *out, const char *text)
{
    idem_buffer_append(out, text, strlen(text));
}

static bool needs_escape(char letter)
{
    return (unsigned char)letter < ' ' || letter == '"' || letter == '%' || letter == '\x7f';
}

/* `lead` is " ", or such as " key=". A NULL `word` is left out. */
static void put_word(idem_buffer *out, const char *lead, const char *word)
{
    if (!word)
        return;
    put(out, lead);
    const char *odd = word;
    while (*odd && *odd != ' ' && !needs_escape(*odd))
        odd++;
    if (!*odd && *word) {
        put(out, word);
        return;
    }
    put(out, "\"");
    for (; *word; word++)
        put(out, needs_escape(*word) ? format("%%%02X", *word) : (char[]){ *word, '\0' });
    put(out, "\"");
}

static void put_identity(idem_buffer *out, const identity *of)
{
    LIST_FOREACH (const field, each, of->scopes)
        put_word(out, " scope=", describe_part(each));
    LIST_FOREACH (const field, each, of->keys)
        put_word(out, " key=", describe_part(each));
    if (of->key_function)
        put(out, " key-from=function");
}

static void put_command(idem_buffer *out, const command *of)
{
    put_word(out, "\ncommand ", of->name);
    put_identity(out, &of->identity);
    put_word(out, " takes=", of->layout->id);
    put_word(out, " gives=", of->result_layout ? of->result_layout->id : NULL);
    put(out, "\n");
    LIST_FOREACH (const former, each, of->formers) {
        put_word(out, "formerly ", each->name);
        put_identity(out, &each->identity);
        LIST_FOREACH (const field, lacked, each->without)
            put_word(out, " without=", lacked->name);
        put_word(out, " takes=", of->layout->id);
        put(out, "\n");
    }
}

static void put_field(idem_buffer *out, const layout *holder, const field *of)
{
    put_word(out, "struct ", holder->id);
    put_word(out, " ", of->name);
    put_word(out, " ", describe_shape(of->shape, of->member));
    put_word(out, " count=", of->count ? of->count->name : NULL);
    put_word(out, " tag=", of->tag ? of->tag->name : NULL);
    if (of->arm)
        LIST_FOREACH (const int64_t, value, of->arm->cases->constants->values)
            put(out, format(" case=%" PRId64, *value));
    put_word(out, " default=", describe_usual(of));
    put(out, "\n");
}

/* Something to write, where its name falls. A file in this order merges well. */
typedef struct named {
    const char *name;
    const void *thing;
} named;

typedef LIST(named) named_list;

static int by_name(const void *left, const void *right)
{
    return strcmp((*(const named *const *)left)->name, (*(const named *const *)right)->name);
}

static void put_entry_points(idem_buffer *out, const plan *from)
{
    LIST_FOREACH (const command, each, from->commands)
        if (each->layout)
            put_command(out, each);

    named_list events = { 0 };
    LIST_FOREACH (const event, each, from->events)
        LIST_APPEND(events, NEW(named, each->name, each));
    LIST_SORT(events, by_name);
    LIST_FOREACH (const named, each, events) {
        put_word(out, "\nevent ", each->name);
        put_word(out, " holds=", ((const event *)each->thing)->layout->id);
        put(out, "\n");
    }

    named_list handlers = { 0 };
    LIST_FOREACH (const event_handler, each, from->event_handlers)
        LIST_APPEND(handlers, NEW(named, each->id, each->event ? each->event->name : NULL));
    LIST_SORT(handlers, by_name);
    LIST_FOREACH (const named, each, handlers) {
        put_word(out, "\nhandler ", each->name);
        put_word(out, " takes=", each->thing);
        put(out, "\n");
    }

    named_list routes = { 0 };
    LIST_FOREACH (const route, each, from->routes)
        LIST_FOREACH (const char, name, each->stored_names)
            LIST_APPEND(routes, NEW(named, name, equal(each->key, "forwarded") ? each->key : NULL));
    LIST_SORT(routes, by_name);
    LIST_FOREACH (const named, each, routes) {
        put_word(out, "\nroute ", each->name);
        put_word(out, " key=", each->thing);
        put(out, "\n");
    }
}

static void put_types(idem_buffer *out, const plan *from)
{
    named_list layouts = { 0 };
    named_list enumerations = { 0 };
    table seen = { 0 };
    LIST_FOREACH (const layout, each, from->layouts)
        LIST_APPEND(layouts, NEW(named, each->id, each));
    LIST_SORT(layouts, by_name);
    LIST_FOREACH (const named, holder, layouts) {
        const layout *const its = holder->thing;
        put(out, its->fields.count > 0 ? "\n" : "");
        LIST_FOREACH (const field, each, its->fields) {
            put_field(out, its, each);
            const shape *inner = each->shape;
            while (inner->element)
                inner = inner->element;
            const enumeration *const used =
                inner->kind == IDEM_KIND_INT ? inner->type->enumeration : NULL;
            if (used && !table_add(&seen, used->name, &seen))
                LIST_APPEND(enumerations, NEW(named, used->name, used));
        }
    }

    LIST_SORT(enumerations, by_name);
    LIST_FOREACH (const named, each, enumerations) {
        put(out, "\n");
        LIST_FOREACH (const enumerator, value, ((const enumeration *)each->thing)->enumerators)
            put(out, format("enum %s %s %" PRId64 "\n", each->name, value->name, value->value));
    }
}

source_file describe_plan(const plan *from)
{
    idem_buffer out = { .arena = &heap };
    put(&out, "# What stored records rely on. idem-gen keeps this file; check it in.\n"
              "format " LOCK_FORMAT "\n");
    put_entry_points(&out, from);
    put_types(&out, from);
    if (out.failed)
        fail("out of memory");
    return (source_file){ .path = "", .text = (const char *)out.data, .size = out.size };
}
