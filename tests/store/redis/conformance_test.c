#include "fixture.h"

#include <idem/conformance.h>

TestSuite(redis_conformance, .fini = close_store);

static void expect_pass(void *context, const idem_case_report *report)
{
    *(size_t *)context += report->result == IDEM_CASE_PASSED;
    cr_expect_str_empty(report->cause, "%s: %s", report->name, report->cause);
}

static void conform(const char *url)
{
    open_store(url);
    size_t passed = 0;
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.visitor = expect_pass;
    options.context = &passed;
    cr_expect_eq(idem_conformance_run(store, &options, &error), IDEM_OK, "%s", error.message);
    cr_expect_geq(passed, 30);
}

Test(redis_conformance, plain)
{
    test_redis server = test_redis_start(NULL);
    conform(server.url);
    test_redis_stop(&server);
}

Test(redis_conformance, tls)
{
    const test_folder certificates = test_certificates_make();
    test_redis server = test_redis_reserve();
    test_redis_use_tls(&server, &certificates);
    test_redis_restart(&server);
    conform(server.url);
    test_redis_stop(&server);
    test_folder_remove(&certificates);
}

Test(redis_conformance, sentinel_with_a_replica)
{
    test_sentinel group = test_sentinel_start(TEST_REDIS_DURABLE, NULL);
    conform(group.default_url);
    test_sentinel_stop(&group);
}

Test(redis_conformance, cluster)
{
    test_cluster cluster = test_cluster_start(NULL, NULL);
    conform(cluster.url);
    test_cluster_stop(&cluster);
}
