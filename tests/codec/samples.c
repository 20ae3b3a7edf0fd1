#include "samples.h"

#include <msgpack.h>

int money_pack(msgpack_packer *packer, const money *value)
{
    if (value->whole == 0 && value->cents == 0)
        return msgpack_pack_nil(packer);
    return msgpack_pack_array(packer, 2) || msgpack_pack_long(packer, value->whole) ||
           msgpack_pack_char(packer, value->cents);
}

static bool is_integer(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
           object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
}

int money_unpack(const msgpack_object *object, money *value, idem_arena *memory)
{
    (void)memory;
    if (object->type == MSGPACK_OBJECT_NIL)
        return 0;
    const msgpack_object_array *parts = &object->via.array;
    if (object->type != MSGPACK_OBJECT_ARRAY || parts->size != 2 || !is_integer(&parts->ptr[0]) ||
        !is_integer(&parts->ptr[1]))
        return -1;
    *value = (money){ parts->ptr[0].via.i64, (char)parts->ptr[1].via.i64 };
    return 0;
}

int anything_pack(msgpack_packer *packer, const anything *value)
{
    return !value->raw.data ||
           packer->callback(packer->data, (const char *)value->raw.data, value->raw.size);
}

int anything_unpack(const msgpack_object *object, anything *value, idem_arena *memory)
{
    msgpack_sbuffer packed;
    msgpack_sbuffer_init(&packed);
    msgpack_pack_object(&(msgpack_packer){ &packed, msgpack_sbuffer_write }, *object);
    unsigned char *copy = idem_arena_alloc(memory, packed.size);
    if (copy)
        value->raw = (idem_bytes){ memcpy(copy, packed.data, packed.size), packed.size };
    msgpack_sbuffer_destroy(&packed);
    return !copy;
}
