/* The list command. */
#include "ctl/ctl.h"
#include "ctl/json.h"
#include "ctl/output.h"

#include <inttypes.h>

typedef struct listing {
    bool json;
    size_t count;
    size_t unreadable;
    idem_error cause; /* of the last of those */
} listing;

static void print_object(const idem_unfinished *record)
{
    idem_fields fields = { .json = true };
    idem_field_hex(&fields, "id", idem_digest_bytes(&record->id));
    idem_field_text(&fields, "name", record->name);
    idem_field_text(&fields, "state", idem_unfinished_state_name(record->state));
    idem_field_number(&fields, "attempt", record->attempt);
    idem_field_number(&fields, "crashes", record->crashes);
    idem_field_duration(&fields, "age_ms", record->age_ms);
    idem_field_duration(&fields, "expires_in_ms", record->expires_in_ms);
    idem_field_msgpack(&fields, "labels", record->packed_labels);
    if (record->unreadable)
        idem_field_text(&fields, "unreadable", record->unreadable);
    idem_fields_end(&fields);
}

static void print_row(const idem_unfinished *record)
{
    idem_json_hex(idem_digest_bytes(&record->id));
    printf("  %-11s  %7" PRIu32 "  %7" PRIu32 "  %8s  %10s  ",
           idem_unfinished_state_name(record->state), record->attempt, record->crashes,
           idem_duration(record->age_ms).text, idem_duration(record->expires_in_ms).text);
    idem_json_readable(stdout, record->name);
    if (record->packed_labels.size > 0) {
        fputs("  ", stdout);
        idem_json_msgpack(record->packed_labels);
    }
    puts(record->unreadable ? "  (unreadable)" : "");
}

static bool print_record(void *context, const idem_unfinished *record)
{
    listing *const list = context;
    if (list->json)
        fputs(list->count == 0 ? "[\n" : ",\n", stdout);
    else if (list->count == 0)
        printf("%-32s  %-11s  %7s  %7s  %8s  %10s  NAME AND LABELS\n", "ID", "STATE", "ATTEMPT",
               "CRASHES", "AGE", "EXPIRES IN");
    (list->json ? print_object : print_row)(record);
    list->count++;
    if (record->unreadable) {
        list->unreadable++;
        idem_error_set(&list->cause, IDEM_ERR_STORE, "%s", record->unreadable);
    }
    return true;
}

idem_exit idem_ctl_list(const idem_ctl_request *request, idem_connection *connection)
{
    (void)connection;
    listing list = { .json = request->json };
    idem_error error;
    const idem_status status =
        idem_records_list(request->bus, &request->filter, print_record, &list, &error);
    if (status != IDEM_OK)
        return idem_ctl_fail(status, &error);
    if (request->json)
        puts(list.count > 0 ? "\n]" : "[]");
    else if (list.count == 0)
        idem_ctl_complain(IDEM_EXIT_OK, "no records to list");
    if (list.unreadable > 0) {
        idem_error_set(&error, IDEM_ERR_STORE, "the labels of %zu of these cannot be read: %s",
                       list.unreadable, list.cause.message);
        idem_ctl_fail(IDEM_ERR_STORE, &error);
    }
    return IDEM_EXIT_OK;
}
