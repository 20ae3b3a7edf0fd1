/* The commands that are about a whole store: purge and check. */
#include "base/clock.h"
#include "ctl/ctl.h"
#include "ctl/json.h"
#include "ctl/output.h"

/* A batch holds its locks only briefly, so the store goes on serving. */
enum { PURGE_BATCH = 1000, PROGRESS_EVERY_MS = 1000 };

idem_exit idem_ctl_purge(const idem_ctl_request *request, idem_connection *connection)
{
    const idem_store_methods *const methods = connection->store->methods;
    size_t total = 0;
    int64_t progress_due_ms = 0;
    for (size_t removed = PURGE_BATCH; methods->purge && removed >= PURGE_BATCH; total += removed) {
        if (total > 0 && idem_now_ms() >= progress_due_ms) {
            idem_ctl_complain(IDEM_EXIT_OK, "%zu removed so far", total);
            progress_due_ms = idem_now_ms() + PROGRESS_EVERY_MS;
        }
        idem_error error;
        if (methods->purge(connection, PURGE_BATCH, &removed, &error) != IDEM_OK)
            return idem_ctl_complain(IDEM_EXIT_FAULT, "stopped after removing %zu: %s", total,
                                     error.message);
    }

    if (request->json)
        printf("{\"removed\":%zu}\n", total);
    else if (methods->purge)
        printf("removed %zu expired record%s\n", total, total == 1 ? "" : "s");
    else
        puts("nothing to do: this store removes expired records by itself");
    return IDEM_EXIT_OK;
}

typedef struct audit {
    bool json;
    size_t findings;
    size_t risks;
} audit;

static void print_finding(void *context, const idem_finding *finding)
{
    audit *const seen = context;
    seen->risks += finding->risk != NULL;
    if (seen->json) {
        fputs(seen->findings++ > 0 ? ",\n" : "\n", stdout);
        idem_fields fields = { .json = true };
        idem_field_text(&fields, "setting", finding->setting);
        idem_field_text(&fields, "value", finding->value);
        if (finding->risk)
            idem_field_text(&fields, "risk", finding->risk);
        idem_fields_end(&fields);
        return;
    }
    fputs(finding->risk ? "RISK  " : "ok    ", stdout);
    idem_json_readable(stdout, finding->setting);
    fputs(" = ", stdout);
    idem_json_readable(stdout, finding->value);
    if (finding->risk) {
        fputs("\n      ", stdout);
        idem_json_readable(stdout, finding->risk);
    }
    putchar('\n');
}

idem_exit idem_ctl_check(const idem_ctl_request *request, idem_connection *connection)
{
    audit seen = { .json = request->json };
    if (request->json)
        fputs("{\"findings\":[", stdout);
    idem_error error;
    const bool checked =
        connection->store->methods->check(connection, print_finding, &seen, &error) == IDEM_OK;
    const bool safe = checked && seen.risks == 0;
    if (request->json)
        printf("\n],\"safe\":%s}\n", safe ? "true" : "false");
    else if (checked)
        puts(safe ? "These settings keep every acknowledged record."
                  : "This store can lose records, and a retry would then run its handler again.");
    if (!checked)
        return idem_ctl_complain(IDEM_EXIT_FAULT, "%s", error.message);
    return safe ? IDEM_EXIT_OK : IDEM_EXIT_RISK;
}
