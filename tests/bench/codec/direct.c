#include "direct.h"

#include "base/arena.h"

#define PACK_NAME(packer, name) msgpack_pack_str_with_body(packer, name, sizeof(name) - 1)
#define IS(pair, name) \
    ((pair)->key.type == MSGPACK_OBJECT_STR && (pair)->key.via.str.size == sizeof(name) - 1 && \
     memcmp((pair)->key.via.str.ptr, name, sizeof(name) - 1) == 0)

static void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str_with_body(packer, text, strlen(text));
}

static bool read_int(const msgpack_object *object, int64_t *number)
{
    *number = object->via.i64;
    return object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
           (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && *number >= 0);
}

static bool read_text(const msgpack_object *object, char *text, size_t capacity)
{
    return object->type == MSGPACK_OBJECT_STR && object->via.str.size <= capacity &&
           memcpy(text, object->via.str.ptr, object->via.str.size);
}

static bool read_string(const msgpack_object *object, const char **string, idem_arena *memory)
{
    return object->type == MSGPACK_OBJECT_STR &&
           (*string = idem_arena_copy(memory, object->via.str.ptr, object->via.str.size));
}

static void pack_receipt(msgpack_sbuffer *out, const void *value)
{
    const receipt *r = value;
    msgpack_packer packer = { out, msgpack_sbuffer_write };
    msgpack_pack_map(&packer, 3);
    PACK_NAME(&packer, "amount");
    msgpack_pack_int64(&packer, r->amount);
    PACK_NAME(&packer, "id");
    pack_text(&packer, r->id);
    PACK_NAME(&packer, "status");
    pack_text(&packer, r->status);
}

static bool read_receipt(const msgpack_object *map, void *value, idem_arena *memory)
{
    receipt *r = value;
    bool ok = map->type == MSGPACK_OBJECT_MAP;
    for (size_t i = 0; ok && i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (IS(pair, "amount"))
            ok = read_int(&pair->val, &r->amount);
        else if (IS(pair, "id"))
            ok = read_text(&pair->val, r->id, sizeof r->id);
        else if (IS(pair, "status"))
            ok = read_string(&pair->val, &r->status, memory);
    }
    return ok;
}

static void pack_invoice(msgpack_sbuffer *out, const void *value)
{
    const invoice *bill = value;
    msgpack_packer packer = { out, msgpack_sbuffer_write };
    msgpack_pack_map(&packer, 3);
    PACK_NAME(&packer, "id");
    msgpack_pack_uint64(&packer, bill->id);
    PACK_NAME(&packer, "line_count");
    msgpack_pack_uint64(&packer, bill->line_count);
    PACK_NAME(&packer, "lines");
    msgpack_pack_array(&packer, bill->line_count);
    for (const line_item *line = bill->lines; line < bill->lines + bill->line_count; line++) {
        msgpack_pack_map(&packer, 4);
        PACK_NAME(&packer, "cents");
        msgpack_pack_int64(&packer, line->cents);
        PACK_NAME(&packer, "description");
        pack_text(&packer, line->description);
        PACK_NAME(&packer, "quantity");
        msgpack_pack_uint32(&packer, line->quantity);
        PACK_NAME(&packer, "sku");
        pack_text(&packer, line->sku);
    }
}

static bool read_line(const msgpack_object *map, line_item *line, idem_arena *memory)
{
    bool ok = map->type == MSGPACK_OBJECT_MAP;
    for (size_t i = 0; ok && i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (IS(pair, "cents")) {
            ok = read_int(&pair->val, &line->cents);
        } else if (IS(pair, "description")) {
            ok = read_string(&pair->val, &line->description, memory);
        } else if (IS(pair, "quantity")) {
            line->quantity = (uint32_t)pair->val.via.u64;
            ok = pair->val.type == MSGPACK_OBJECT_POSITIVE_INTEGER &&
                 line->quantity == pair->val.via.u64;
        } else if (IS(pair, "sku")) {
            ok = read_text(&pair->val, line->sku, sizeof line->sku);
        }
    }
    return ok;
}

static bool read_invoice(const msgpack_object *map, void *value, idem_arena *memory)
{
    invoice *bill = value;
    bool ok = map->type == MSGPACK_OBJECT_MAP;
    for (size_t i = 0; ok && i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (IS(pair, "id")) {
            ok = read_int(&pair->val, (int64_t *)&bill->id);
        } else if (IS(pair, "lines") && pair->val.type == MSGPACK_OBJECT_ARRAY) {
            bill->line_count = pair->val.via.array.size;
            line_item *lines = idem_arena_alloc(memory, bill->line_count * sizeof *lines);
            ok = (bill->lines = lines);
            for (size_t j = 0; ok && j < bill->line_count; j++)
                ok = read_line(&pair->val.via.array.ptr[j], &lines[j], memory);
        }
    }
    return ok;
}

static void pack_series(msgpack_sbuffer *out, const void *value)
{
    const series *s = value;
    msgpack_packer packer = { out, msgpack_sbuffer_write };
    msgpack_pack_map(&packer, 2);
    PACK_NAME(&packer, "count");
    msgpack_pack_uint64(&packer, s->count);
    PACK_NAME(&packer, "values");
    msgpack_pack_array(&packer, s->count);
    for (size_t i = 0; i < s->count; i++)
        msgpack_pack_int64(&packer, s->values[i]);
}

static bool read_series(const msgpack_object *map, void *value, idem_arena *memory)
{
    series *s = value;
    bool ok = map->type == MSGPACK_OBJECT_MAP;
    for (size_t i = 0; ok && i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (!IS(pair, "values") || pair->val.type != MSGPACK_OBJECT_ARRAY)
            continue;
        s->count = pair->val.via.array.size;
        int64_t *values = idem_arena_take(memory, s->count * sizeof *values);
        ok = (s->values = values);
        for (size_t j = 0; ok && j < s->count; j++)
            ok = read_int(&pair->val.via.array.ptr[j], &values[j]);
    }
    return ok;
}

static void pack_wide(msgpack_sbuffer *out, const void *value)
{
    const wide *w = value;
    msgpack_packer packer = { out, msgpack_sbuffer_write };
    msgpack_pack_map(&packer, sizeof *w / sizeof(int64_t));
#define PACK(name) PACK_NAME(&packer, #name), msgpack_pack_int64(&packer, w->name);
    WIDE_FIELDS(PACK)
}

static void pack_narrow(msgpack_sbuffer *out, const void *value)
{
    const narrow *w = value;
    msgpack_packer packer = { out, msgpack_sbuffer_write };
    msgpack_pack_map(&packer, sizeof *w / sizeof(int64_t));
    NARROW_FIELDS(PACK)
}

/* Comparing each name with 200 would be a slow yardstick, so this one insists on their order. */
static bool read_wide(const msgpack_object *map, void *value, idem_arena *memory)
{
    (void)memory;
    wide *w = value;
    const msgpack_object_kv *pair = map->via.map.ptr;
    bool ok = map->type == MSGPACK_OBJECT_MAP && map->via.map.size == sizeof *w / sizeof(int64_t);
#define READ(name) ok = ok && IS(pair, #name) && read_int(&pair++->val, &w->name);
    WIDE_FIELDS(READ)
    return ok;
}

static void pack_chain(msgpack_sbuffer *out, const void *value)
{
    const chain *link = value;
    msgpack_packer packer = { out, msgpack_sbuffer_write };
    msgpack_pack_map(&packer, 2);
    PACK_NAME(&packer, "next");
    if (link->next)
        pack_chain(out, link->next);
    else
        msgpack_pack_nil(&packer);
    PACK_NAME(&packer, "value");
    msgpack_pack_int64(&packer, link->value);
}

static bool read_chain(const msgpack_object *map, void *value, idem_arena *memory)
{
    chain *link = value;
    bool ok = map->type == MSGPACK_OBJECT_MAP;
    for (size_t i = 0; ok && i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (IS(pair, "value")) {
            ok = read_int(&pair->val, &link->value);
        } else if (IS(pair, "next") && pair->val.type != MSGPACK_OBJECT_NIL) {
            chain *next = idem_arena_alloc(memory, sizeof *next);
            ok = (link->next = next) && read_chain(&pair->val, next, memory);
        }
    }
    return ok;
}

const direct_codec direct_receipt = { pack_receipt, read_receipt };
const direct_codec direct_invoice = { pack_invoice, read_invoice };
const direct_codec direct_series = { pack_series, read_series };
const direct_codec direct_narrow = { pack_narrow, NULL }; /* only ever a command */
const direct_codec direct_wide = { pack_wide, read_wide };
const direct_codec direct_chain = { pack_chain, read_chain };
