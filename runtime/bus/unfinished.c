#include "bus/unfinished.h"

#include "base/common.h"
#include "base/error.h"
#include "base/hex.h"
#include "base/options.h"
#include "base/real.h"
#include "base/thread.h"
#include "bus/engine.h"
#include "codec/reader.h"
#include "store/details.h"

#include <inttypes.h>
#include <stdlib.h>

const char *idem_unfinished_state_name(idem_unfinished_state state)
{
    switch (state) {
    case IDEM_UNFINISHED_PENDING:
        return "pending";
    case IDEM_UNFINISHED_ABANDONED:
        return "abandoned";
    case IDEM_UNFINISHED_RECOVERABLE:
        return "recoverable";
    case IDEM_UNFINISHED_PARKED:
        return "parked";
    }
    return "(not an idem_unfinished_state)";
}

int64_t idem_time_between(int64_t from_ms, int64_t to_ms)
{
    int64_t between_ms;
    if (to_ms <= from_ms)
        return 0;
    return __builtin_sub_overflow(to_ms, from_ms, &between_ms) ? INT64_MAX : between_ms;
}

idem_unfinished idem_unfinished_of(const idem_digest *id, const idem_record *record, int64_t now_ms)
{
    const idem_details_head head = idem_details_head_of(record);
    const bool abandoned = idem_record_is_abandoned(record, now_ms);
    const bool just_crashed = head.recoverable && abandoned && record->state == IDEM_RECORD_PENDING;
    return (idem_unfinished){
        .id = *id,
        .name = record->name,
        .state = !abandoned                              ? IDEM_UNFINISHED_PENDING
                 : !head.recoverable                     ? IDEM_UNFINISHED_ABANDONED
                 : idem_record_is_parked(record, now_ms) ? IDEM_UNFINISHED_PARKED
                                                         : IDEM_UNFINISHED_RECOVERABLE,
        .attempt = record->attempt,
        .crashes = (uint32_t)head.crashes + just_crashed,
        .age_ms = idem_time_between(record->claimed_at_ms, now_ms),
        .expires_in_ms = idem_time_between(now_ms, record->expires_at_ms),
    };
}

/* Labels */

/* NULL if memory runs out. */
static const char *text_of(const idem_token *token, idem_arena *memory)
{
    char text[IDEM_REAL_TEXT_SIZE];
    switch (token->kind) {
    case IDEM_TOKEN_STR:
        return idem_arena_copy(memory, token->data, token->size);
    case IDEM_TOKEN_BIN: {
        char *const hex = idem_arena_take(memory, 2 * token->size + 1);
        if (hex)
            idem_hex_write(hex, token->data, token->size);
        return hex;
    }
    case IDEM_TOKEN_BOOL:
        return token->bits ? "true" : "false";
    case IDEM_TOKEN_NATURAL:
        snprintf(text, sizeof text, "%" PRIu64, token->bits);
        break;
    case IDEM_TOKEN_NEGATIVE:
        snprintf(text, sizeof text, "%" PRId64, (int64_t)token->bits);
        break;
    case IDEM_TOKEN_FLOAT:
    case IDEM_TOKEN_DOUBLE:
        idem_real_text(text, token->real, token->kind == IDEM_TOKEN_FLOAT);
        break;
    default:
        return "";
    }
    return idem_arena_copy(memory, text, strlen(text));
}

/* `packed` is one whole msgpack value. */
static idem_status read_labels(idem_unfinished *row, idem_bytes packed, idem_arena *memory,
                               idem_error *error)
{
    idem_reader reader = { packed.data, packed.size };
    idem_token map = { 0 }, name = { 0 }, value = { 0 };
    if (!idem_read_past(&(idem_reader){ packed.data, packed.size }, 1) ||
        !idem_read_token(&reader, &map) || map.kind != IDEM_TOKEN_MAP)
        return idem_error_set(error, IDEM_ERR_STORE, "the record's labels are corrupt");
    idem_label *const labels = idem_arena_take(memory, map.size * sizeof *labels);
    if (!labels)
        return idem_error_no_memory(error);
    for (size_t i = 0; i < map.size; i++) {
        idem_read_token(&reader, &name);
        idem_read_token(&reader, &value);
        labels[i] = (idem_label){ text_of(&name, memory), text_of(&value, memory) };
        if (!labels[i].name || !labels[i].value)
            return idem_error_no_memory(error);
    }
    row->labels = labels;
    row->label_count = map.size;
    row->packed_labels = packed;
    return IDEM_OK;
}

static bool has_label(const idem_unfinished *row, const idem_label *wanted)
{
    for (size_t i = 0; i < row->label_count; i++)
        if (strcmp(row->labels[i].name, wanted->name) == 0)
            return strcmp(row->labels[i].value, wanted->value) == 0;
    return false;
}

/* Finding */

typedef struct search {
    const idem_engine *engine;
    const idem_list_options *options;
    bool with_labels;
    idem_buffer *found;
    idem_arena scratch;    /* for one record, whose payload is not kept */
    const char *last_name; /* few names recur, so a run of them shares one copy */
    idem_error failure;
} search;

static idem_status open_labels(search *self, idem_unfinished *row, const idem_record *record,
                               idem_error *error)
{
    idem_details details;
    idem_arena_reset(&self->scratch);
    const idem_status status = idem_details_read(&details, &self->engine->keyring, &row->id, record,
                                                 &self->scratch, error);
    return status == IDEM_OK && details.labels.data
               ? read_labels(row, details.labels, &self->scratch, error)
               : status;
}

static bool keep(search *self, idem_unfinished row)
{
    idem_arena *const memory = self->found->arena;
    if (strcmp(row.name, self->last_name) != 0)
        self->last_name = idem_arena_copy(memory, row.name, strlen(row.name));
    bool copied = (row.name = self->last_name) != NULL;
    if (row.unreadable)
        copied &= (row.unreadable =
                       idem_arena_copy(memory, row.unreadable, strlen(row.unreadable))) != NULL;
    if (row.packed_labels.data) {
        idem_bytes packed = row.packed_labels;
        packed.data = (const unsigned char *)idem_arena_copy(memory, packed.data, packed.size);
        copied &= packed.data && read_labels(&row, packed, memory, NULL) == IDEM_OK;
    }
    if (copied)
        idem_buffer_append(self->found, &row, sizeof row);
    if (!copied || self->found->failed)
        idem_error_no_memory(&self->failure);
    return copied && !self->found->failed;
}

static bool keep_if_wanted(void *context, const idem_digest *id, const idem_record *record,
                           int64_t now_ms)
{
    search *const self = context;
    const idem_list_options *const options = self->options;
    const idem_details_head head = idem_details_head_of(record);
    idem_unfinished row = idem_unfinished_of(id, record, now_ms);
    if (record->owner == IDEM_FENCE_OWNER ||
        (options->states && !(options->states & (uint64_t)row.state)) ||
        (options->name && strcmp(options->name, row.name) != 0) ||
        (!options->all_namespaces && head.present &&
         head.name_space != self->engine->name_space_digest))
        return true;

    idem_error cause;
    const idem_status status =
        self->with_labels ? open_labels(self, &row, record, &cause) : IDEM_OK;
    if (status == IDEM_ERR_MEMORY || (status != IDEM_OK && options->label_count > 0)) {
        idem_error_set(&self->failure, status, "the labels of a '%s' cannot be read: %s", row.name,
                       cause.message);
        return false;
    }
    row.unreadable = status == IDEM_OK ? NULL : cause.message;
    for (size_t i = 0; i < options->label_count; i++)
        if (!has_label(&row, &options->labels[i]))
            return true;
    return keep(self, row);
}

static int by_id(const void *a, const void *b)
{
    return memcmp(&((const idem_unfinished *)a)->id, &((const idem_unfinished *)b)->id,
                  sizeof(idem_digest));
}

static int oldest_first(const void *a, const void *b)
{
    const int64_t a_ms = ((const idem_unfinished *)a)->age_ms;
    const int64_t b_ms = ((const idem_unfinished *)b)->age_ms;
    return a_ms == b_ms ? by_id(a, b) : a_ms > b_ms ? -1 : 1;
}

/* A store that is scanned in steps may give a record twice. */
static void put_in_order(idem_buffer *found)
{
    idem_unfinished *const rows = (idem_unfinished *)(void *)found->data;
    const size_t count = found->size / sizeof *rows;
    if (count == 0)
        return;
    qsort(rows, count, sizeof *rows, by_id);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (by_id(&rows[i], &rows[kept - 1]) != 0)
            rows[kept++] = rows[i];
    qsort(rows, kept, sizeof *rows, oldest_first);
    found->size = kept * sizeof *rows;
}

/* It has a connection of its own, since a large store would keep one from dispatches for long. */
idem_status idem_unfinished_find(const idem_engine *engine, const idem_list_options *options,
                                 bool with_labels, idem_buffer *found, idem_error *error)
{
    const idem_store_methods *const methods = &engine->methods;
    if (!methods->list)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "this store cannot list its records, since it has no `list` method");
    idem_connection bare;
    idem_connection *const connection = methods->connect ? methods->connect(engine->store) : &bare;
    if (!connection)
        return idem_error_no_memory(error);
    connection->store = engine->store;

    search self = { engine, options, with_labels, found, .last_name = "" };
    idem_error cause = { 0 };
    const int cancellation = idem_cancellation_off();
    idem_status status = methods->list(connection, keep_if_wanted, &self, &cause);
    if (methods->disconnect)
        methods->disconnect(connection, false);
    idem_cancellation_restore(cancellation);
    idem_arena_free(&self.scratch);
    put_in_order(found);
    if (self.failure.code != IDEM_OK) {
        cause = self.failure;
        status = (idem_status)cause.code;
    }
    if (error)
        *error = cause;
    return status;
}

static idem_status check_options(const idem_list_options *options, idem_error *error)
{
    if (options->states & ~(uint64_t)(IDEM_UNFINISHED_PENDING | IDEM_UNSETTLED))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "`states` has a bit that is no state");
    for (size_t i = 0; i < options->label_count; i++)
        if (!options->labels || !options->labels[i].name || !options->labels[i].value)
            return idem_error_set(error, IDEM_ERR_ARGUMENT, "label %zu has no name or no value",
                                  i + 1);
    return IDEM_OK;
}

idem_status idem_records_list(idem_bus *bus, const idem_list_options *options,
                              idem_unfinished_visitor *visit, void *context, idem_error *error)
{
    if (!bus || !visit)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the bus or the visitor is NULL");
    idem_list_options given;
    idem_arena memory = { 0 };
    idem_buffer found = { .arena = &memory };
    idem_status status =
        idem_options_read(&given, sizeof given, options, "idem_list_options", error);
    if (status == IDEM_OK)
        status = check_options(&given, error);
    if (status == IDEM_OK)
        status = idem_unfinished_find(bus->engine, &given, true, &found, error);
    const idem_unfinished *const rows = (const idem_unfinished *)(void *)found.data;
    for (size_t i = 0; status == IDEM_OK && i < found.size / sizeof *rows; i++)
        if (!visit(context, &rows[i]))
            break;
    idem_arena_free(&memory);
    return status;
}
