/* The list command. */
#include "base/buffer.h"
#include "bus/state.h"
#include "ctl/ctl.h"
#include "ctl/json.h"
#include "ctl/output.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct row {
    idem_digest id;
    const char *name;
    int64_t age_ms;
    int64_t expires_in_ms;
    uint32_t attempt;
    bool abandoned;
} row;

typedef struct listing {
    const idem_ctl_request *request;
    idem_buffer rows;
    const char *last_name; /* few names recur, so a run of them shares one copy */
} listing;

static bool keep_row(void *context, const idem_digest *id, const idem_record *record,
                     int64_t now_ms)
{
    listing *const list = context;
    const idem_ctl_request *const request = list->request;
    const bool abandoned = idem_record_is_abandoned(record, now_ms);
    if (record->owner == IDEM_FENCE_OWNER ||
        (request->pending != request->abandoned && abandoned != request->abandoned) ||
        (request->address.name && strcmp(record->name, request->address.name) != 0))
        return true;

    if (strcmp(record->name, list->last_name) != 0)
        list->last_name = idem_arena_copy(request->memory, record->name, strlen(record->name));
    const row kept = {
        .id = *id,
        .name = list->last_name,
        .age_ms = idem_time_between(record->claimed_at_ms, now_ms),
        .expires_in_ms = idem_time_between(now_ms, record->expires_at_ms),
        .attempt = record->attempt,
        .abandoned = abandoned,
    };
    idem_buffer_append(&list->rows, &kept, sizeof kept);
    list->rows.failed |= !kept.name;
    return !list->rows.failed;
}

static int by_id(const void *a, const void *b)
{
    return memcmp(&((const row *)a)->id, &((const row *)b)->id, sizeof(idem_digest));
}

static int oldest_first(const void *a, const void *b)
{
    const int64_t a_ms = ((const row *)a)->age_ms, b_ms = ((const row *)b)->age_ms;
    return a_ms == b_ms ? by_id(a, b) : a_ms > b_ms ? -1 : 1;
}

/* A store that is scanned in steps may give a record twice. Returns how many rows are left. */
static size_t put_in_order(row *rows, size_t count)
{
    if (count == 0)
        return 0;
    qsort(rows, count, sizeof *rows, by_id);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (by_id(&rows[i], &rows[kept - 1]) != 0)
            rows[kept++] = rows[i];
    qsort(rows, kept, sizeof *rows, oldest_first);
    return kept;
}

static const char *state_of(const row *each)
{
    return each->abandoned ? "abandoned" : "pending";
}

static void print_json(const row *rows, size_t count)
{
    putchar('[');
    for (const row *each = rows; each != rows + count; each++) {
        fputs(each == rows ? "\n" : ",\n", stdout);
        idem_fields fields = { .json = true };
        idem_field_hex(&fields, "id", idem_digest_bytes(&each->id));
        idem_field_text(&fields, "name", each->name);
        idem_field_text(&fields, "state", state_of(each));
        idem_field_number(&fields, "attempt", each->attempt);
        idem_field_duration(&fields, "age_ms", each->age_ms);
        idem_field_duration(&fields, "expires_in_ms", each->expires_in_ms);
        idem_fields_end(&fields);
    }
    puts(count > 0 ? "\n]" : "]");
}

static void print_table(const row *rows, size_t count)
{
    if (count > 0)
        printf("%-32s  %-9s  %7s  %8s  %10s  NAME\n", "ID", "STATE", "ATTEMPT", "AGE",
               "EXPIRES IN");
    for (const row *each = rows; each != rows + count; each++) {
        idem_json_hex(idem_digest_bytes(&each->id));
        printf("  %-9s  %7" PRIu32 "  %8s  %10s  ", state_of(each), each->attempt,
               idem_duration(each->age_ms).text, idem_duration(each->expires_in_ms).text);
        idem_json_readable(stdout, each->name);
        putchar('\n');
    }
}

idem_exit idem_ctl_list(const idem_ctl_request *request, idem_connection *connection)
{
    listing list = { .request = request, .last_name = "" };
    idem_error error;
    idem_exit code = IDEM_EXIT_OK;
    if (!idem_buffer_reserve(&list.rows, sizeof(row)))
        return idem_ctl_complain(IDEM_EXIT_FAULT, "out of memory");
    if (connection->store->methods->list(connection, keep_row, &list, &error) != IDEM_OK ||
        list.rows.failed) {
        code = idem_ctl_complain(IDEM_EXIT_FAULT, "%s",
                                 list.rows.failed ? "out of memory" : error.message);
    } else {
        row *const rows = (row *)list.rows.data;
        const size_t count = put_in_order(rows, list.rows.size / sizeof *rows);
        (request->json ? print_json : print_table)(rows, count);
        if (count == 0 && !request->json)
            idem_ctl_complain(IDEM_EXIT_OK, "no records to list");
    }
    idem_buffer_free(&list.rows);
    return code;
}
