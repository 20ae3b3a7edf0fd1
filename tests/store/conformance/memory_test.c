#include "store/open.h"

#include <criterion/criterion.h>
#include <idem/conformance.h>

typedef struct tally {
    size_t results[IDEM_CASE_SKIPPED + 1];
} tally;

static void count(void *context, const idem_case_report *report)
{
    ((tally *)context)->results[report->result]++;
    cr_expect_str_empty(report->cause, "%s: %s", report->name, report->cause);
}

static idem_store *store;

static void open_store(void)
{
    const idem_store_settings settings = { .timeout_ms = 1000 };
    cr_assert_eq(idem_store_open(&store, "memory:", &settings, NULL), IDEM_OK);
}

static void close_store(void)
{
    store->methods->close(store);
}

TestSuite(conformance, .init = open_store, .fini = close_store);

Test(conformance, memory_store_passes)
{
    tally seen = { 0 };
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.visitor = count;
    options.context = &seen;
    cr_assert_eq(idem_conformance_run(store, &options, NULL), IDEM_OK);
    cr_assert_geq(seen.results[IDEM_CASE_PASSED], 30);
    cr_assert_gt(seen.results[IDEM_CASE_SKIPPED], 0, "it has no transactions");
}

Test(conformance, a_name_that_matches_nothing_is_refused)
{
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.only = "rule/";
    idem_error error;
    cr_assert_eq(idem_conformance_run(store, &options, &error), IDEM_ERR_ARGUMENT);
    cr_assert_str_eq(error.message, "no case's name starts with \"rule/\"");
}

Test(conformance, incomplete_methods_are_refused)
{
    cr_assert_eq(idem_conformance_run(NULL, NULL, NULL), IDEM_ERR_ARGUMENT);

    idem_store_methods methods = *store->methods;
    methods.execute = NULL;
    idem_error error;
    cr_assert_eq(idem_conformance_run(&(idem_store){ &methods }, NULL, &error), IDEM_ERR_ARGUMENT);
    cr_assert_str_eq(error.message, "a store needs `execute` and `close`");
}
