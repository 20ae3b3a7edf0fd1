/*
 * The first byte picks a type and a mode. Whatever binds must leave the withheld fields alone, and
 * must be a value whose JSON reads back as itself.
 */
#include "codec/json.h"

#include "base/arena.h"
#include "codec/json_pack.h"
#include "fuzz.h"
#include "samples.idem.h"

static void check_round_trip(const idem_type *type, const void *value, idem_arena *memory)
{
    idem_buffer first = { .arena = memory }, second = first;
    idem_error error;
    /* An absent field is zero, which may be too deep, or not to a custom codec's taste. */
    if (idem_json_write_result(type, value, &first, &error) != IDEM_OK) {
        REQUIRE(strstr(error.message, "nested") || strstr(error.message, "its pack function"));
        return;
    }
    void *copy;
    REQUIRE(idem_json_read_result(type, idem_buffer_bytes(&first), memory, &copy, NULL) == IDEM_OK);
    REQUIRE(idem_json_write_result(type, copy, &second, NULL) == IDEM_OK);
    REQUIRE(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
}

/* As idemctl stores a result without the lock file. */
static void replay_untyped(const idem_type *type, idem_bytes json, idem_arena *memory)
{
    idem_walk walk;
    idem_json_packing job = { .source = IDEM_FROM_OPERATOR, .scratch = memory, .walk = &walk };
    if (!idem_json_pack(&job, &(idem_type){ .kind = IDEM_KIND_CUSTOM }, json))
        return;
    const idem_status status =
        idem_decode_result(type, job.packed, idem_arena_struct(memory, type->size), memory, NULL);
    REQUIRE(status == IDEM_OK || status == IDEM_ERR_UNREPLAYABLE);
}

static void set_each_field(const idem_type *type, idem_bytes text, idem_arena *memory)
{
    void *const value = idem_arena_struct(memory, type->size);
    for (const idem_field *field = type->fields; field < type->fields + type->length; field++)
        if (!field->is_count)
            idem_json_set_field(field, value, text, "the text", memory, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const idem_command commands[] = {
        idem_command_order,
        idem_command_upload,
        { .type = TYPE_IN(samples_map, everything) },
        { .type = TYPE_IN(samples_map, book) },
        { .type = TYPE_IN(samples_map, custom) },
        { .type = TYPE_IN(samples_map, formula) },
        { .type = TYPE_IN(samples_map, journey) },
    };
    const idem_command *const command =
        &commands[data[0] / 2 % (sizeof commands / sizeof *commands)];
    const idem_bytes json = { data + 1, size - 1 };
    const bool is_body = data[0] % 2 == 0;
    idem_arena memory = { 0 };
    void *value;
    idem_error error;
    const idem_status status =
        is_body ? idem_json_bind(command, NULL, 0, json, &memory, &value, &error)
                : idem_json_read_result(command->type, json, &memory, &value, &error);
    REQUIRE(status == IDEM_OK || (status == IDEM_ERR_ARGUMENT && error.message[0] && !value));
    if (status == IDEM_OK)
        check_round_trip(command->type, value, &memory);
    if (status == IDEM_OK && is_body && command == commands) {
        const order *const cmd = value;
        REQUIRE(!cmd->meta.request_id[0] && !cmd->meta.is_admin && !cmd->customer &&
                !cmd->discount);
    }
    replay_untyped(command->type, json, &memory);
    set_each_field(TYPE_IN(samples_map, numbers), json, &memory);
    set_each_field(TYPE_IN(samples_map, runs), json, &memory);
    idem_arena_free(&memory);
    return 0;
}
