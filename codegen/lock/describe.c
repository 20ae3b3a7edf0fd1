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
    put_word(out, "command ", of->name);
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

/* Paragraphs are written in the order of the source, which is that of memory, and then sorted. */
typedef struct paragraph {
    const char *name;
    size_t start, end;
} paragraph;

typedef struct writer {
    idem_buffer draft;
    LIST(paragraph) paragraphs;
    size_t next; /* where the next one starts */
    idem_buffer file;
} writer;

static void end_paragraph(writer *self, const char *name)
{
    if (self->draft.size > self->next)
        LIST_APPEND(self->paragraphs,
                    NEW(paragraph, copy_text(name, strlen(name)), self->next, self->draft.size));
    self->next = self->draft.size;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(const paragraph *const *)left)->name,
                  (*(const paragraph *const *)right)->name);
}

/* In the order of their names, and with a blank line between, they merge well. */
static void end_section(writer *self)
{
    if (self->draft.failed)
        out_of_memory();
    LIST_SORT(self->paragraphs, by_name);
    LIST_FOREACH (const paragraph, each, self->paragraphs) {
        put(&self->file, "\n");
        idem_buffer_append(&self->file, self->draft.data + each->start, each->end - each->start);
    }
    self->paragraphs.items = NULL;
    self->paragraphs.count = self->draft.size = self->next = 0;
}

/* A paragraph of one line, such as `event paid holds=paid`. */
static void put_entry(writer *self, const char *kind, const char *name, const char *option,
                      const char *value)
{
    put_word(&self->draft, kind, name);
    put_word(&self->draft, option, value);
    put(&self->draft, "\n");
    end_paragraph(self, name);
}

static void put_route(writer *self, const route *of, const char *name)
{
    put_word(&self->draft, "route ", name);
    put_word(&self->draft, " key=", equal(of->key, "forwarded") ? of->key : NULL);
    put_word(&self->draft, " command=", of->command ? of->command->name : NULL);
    LIST_FOREACH (const field, each, of->parameters)
        put_word(&self->draft, " fills=", each->name);
    put(&self->draft, "\n");
    end_paragraph(self, name);
}

static void put_entries(writer *self, const plan *from)
{
    LIST_FOREACH (const command, each, from->declared_commands) {
        if (each->layout)
            put_command(&self->draft, each);
        end_paragraph(self, each->name);
    }
    end_section(self);
    LIST_FOREACH (const event, each, from->events)
        put_entry(self, "event ", each->name, " holds=", each->layout->id);
    end_section(self);
    LIST_FOREACH (const event_handler, each, from->event_handlers)
        put_entry(self, "handler ", each->id, " takes=", each->event ? each->event->name : NULL);
    end_section(self);
    LIST_FOREACH (const route, each, from->routes)
        LIST_FOREACH (const char, name, each->stored_names)
            put_route(self, each, name);
    end_section(self);
}

static void put_types(writer *self, const plan *from)
{
    LIST_FOREACH (const layout, holder, from->layouts) {
        LIST_FOREACH (const field, each, holder->fields)
            put_field(&self->draft, holder, each);
        end_paragraph(self, holder->id);
    }
    end_section(self);

    const enumeration_list enumerations = enumerations_of(from);
    LIST_FOREACH (const enumeration, each, enumerations) {
        LIST_FOREACH (const enumerator, value, each->enumerators)
            put(&self->draft,
                format("enum %s %s %" PRId64 "\n", each->name, value->name, value->value));
        end_paragraph(self, each->name);
    }
    end_section(self);
}

source_file describe_plan(const plan *from)
{
    static writer self; /* its file lasts; the arena would keep a copy at each size */
    put(&self.file, "# What stored records rely on. idem-gen keeps this file; check it in.\n"
                    "format " LOCK_FORMAT "\n");
    put_entries(&self, from);
    put_types(&self, from);
    idem_buffer_free(&self.draft);
    if (self.file.failed)
        out_of_memory();
    return (
        source_file){ .path = "", .text = (const char *)self.file.data, .size = self.file.size };
}
