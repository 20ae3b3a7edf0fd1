/* Checks a store of our own with the conformance suite, then runs a bus on it. */
#include "table_store.h"
#include "tickets.idem.h"

#include <idem/conformance.h>

#include <stdio.h>

idem_status issue_ticket(idem_call *call, const take_ticket *cmd, ticket *result)
{
    (void)cmd;
    int *const issued = idem_context(call);
    result->number = ++*issued;
    return IDEM_OK;
}

static void print_case(void *context, const idem_case_report *report)
{
    (void)context;
    if (report->result == IDEM_CASE_FAILED)
        printf("FAIL %s: %s\n", report->name, report->cause);
    else if (report->result == IDEM_CASE_PASSED)
        printf("ok   %s\n", report->name);
}

static bool issues_one_ticket(idem_store *store)
{
    int issued = 0;
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.context = &issued;
    idem_bus *bus;
    idem_reply reply = IDEM_REPLY_INIT;
    idem_status status = idem_bus_open_store(&bus, store, &options, &reply.error);

    for (int i = 0; i < 2 && status == IDEM_OK; i++) {
        ticket taken;
        status = take_ticket_dispatch(bus, &(take_ticket){ "visit-1" }, &taken, &reply);
        printf("ticket %d%s\n", taken.number, reply.replayed ? ", replayed" : "");
    }
    if (status != IDEM_OK)
        fprintf(stderr, "%s\n", reply.error.message);
    idem_reply_free(&reply);
    idem_bus_close(bus); /* closes the store too */
    return status == IDEM_OK && issued == 1;
}

int main(void)
{
    idem_store *const store = table_store_open();
    if (!store)
        return 1;

    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.visitor = print_case;
    if (idem_conformance_run(store, &options, NULL) != IDEM_OK) {
        store->methods->close(store);
        return 1;
    }
    return issues_one_ticket(store) ? 0 : 1;
}
