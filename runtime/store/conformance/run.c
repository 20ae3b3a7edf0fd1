#include "store/conformance/harness.h"

#include "base/error.h"
#include "base/options.h"
#include "store/methods.h"

#include <idem/conformance.h>

#include <stdlib.h>
#include <string.h>

static const idem_case *const groups[] = {
    idem_rule_cases,    idem_value_cases,       idem_race_cases,
    idem_async_cases,   idem_transaction_cases, idem_maintenance_cases,
    idem_details_cases, idem_fork_cases,        idem_outbox_cases,
};

static idem_case_report run_case(idem_test *test, const idem_case *chosen)
{
    const idem_store_methods *const has = test->methods;
    const struct {
        const char *prefix;
        bool applies;
    } optional[] = {
        { "submit/", has->submit },
        { "transactions/", has->begin },
        { "purge/", has->purge },
        { "list/", has->list },
        { "check/", has->check },
        { "fork/", has->connect || has->forking },
        { "details/", has->list_recoverable },
        { "outbox/", has->emit },
    };
    for (size_t i = 0; i < sizeof optional / sizeof *optional; i++)
        if (!optional[i].applies && strstr(chosen->name, optional[i].prefix) == chosen->name)
            return (idem_case_report){ chosen->name, IDEM_CASE_SKIPPED, "" };
    idem_test_run(test, chosen);
    return (idem_case_report){ chosen->name, test->failed ? IDEM_CASE_FAILED : IDEM_CASE_PASSED,
                               test->failure.message };
}

static idem_status run_cases(idem_test *test, const idem_conformance_options *options,
                             idem_error *error)
{
    const char *const only = options->only ? options->only : "";
    idem_status status = IDEM_OK;
    bool matched = false;
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        for (const idem_case *each = groups[i]; each->name; each++) {
            if (strncmp(each->name, only, strlen(only)) != 0)
                continue;
            matched = true;
            const idem_case_report report = run_case(test, each);
            if (report.result == IDEM_CASE_FAILED && status == IDEM_OK)
                status = idem_error_set(error, IDEM_ERR_STORE, "%s: %s", report.name, report.cause);
            if (options->visitor)
                options->visitor(options->context, &report);
        }
    }
    if (!matched)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "no case's name starts with \"%s\"", only);
    return status;
}

idem_status idem_conformance_run(idem_store *store, const idem_conformance_options *options,
                                 idem_error *error)
{
    idem_error_clear(error);
    idem_conformance_options settings;
    idem_store_methods methods;
    idem_status status =
        idem_options_read(&settings, sizeof settings, options, "idem_conformance_options", error);
    if (status == IDEM_OK)
        status = idem_methods_read(&methods, store, error);
    if (status != IDEM_OK)
        return status;

    idem_test *const test = calloc(1, sizeof *test);
    if (!test)
        return idem_error_no_memory(error);
    test->store = store;
    test->methods = &methods;
    status = run_cases(test, &settings, error);
    free(test);
    return status;
}
