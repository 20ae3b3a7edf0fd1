#include "fixture.h"
#include "resolver.h"

#include <signal.h>
#include <stdlib.h>

static test_redis server;
static test_folder certificates;

static void stop(void)
{
    close_store();
    test_redis_stop(&server);
    if (*certificates.path)
        test_folder_remove(&certificates);
}

TestSuite(redis_open, .fini = stop);

Test(redis_open, an_unreachable_server_is_named_with_the_cause)
{
    server = test_redis_reserve();
    expect_refusal(
        text_of("redis://:secret@127.0.0.1:%d", server.port), IDEM_ERR_STORE,
        text_of("Redis at 127.0.0.1:%d: cannot connect: Connection refused", server.port));
    expect_refusal(text_of("redis+unix://%s/redis.sock", server.folder.path), IDEM_ERR_STORE,
                   "No such file");
    expect_refusal(text_of("redis+sentinel://127.0.0.1:%d/main", server.port), IDEM_ERR_STORE,
                   "the Sentinel at");
    resolver.fails = true;
    expect_refusal(text_of("redis://redis.test:%d", server.port), IDEM_ERR_STORE, "cannot resolve");
}

Test(redis_open, a_frozen_server_times_out)
{
    server = test_redis_start(TEST_REDIS_DURABLE);
    test_redis_freeze(&server);
    cr_assert_eq(try_open(server.url, (idem_store_settings){ .timeout_ms = 100 }), IDEM_ERR_STORE);
    CONTAINS(error.message, "timed out");
}

Test(redis_open, unix_sockets_databases_and_prefixes)
{
    server = test_redis_start(TEST_REDIS_DURABLE);
    open_store(text_of(" REDIS+UNIX://%s/redis.sock?db=3&prefix=shop:\r\n", server.folder.path));
    dispatch_batch(0, 2, 10);
    cr_assert(test_redis_says(&server, "db3:keys=2,", "INFO keyspace"));

    open_store(text_of("%s/3?prefix=shop:", server.default_url));
    replay_batch(0, 2, 10);
    open_store(text_of("%s/3", server.default_url));
    assert_verdict(op_on(IDEM_OP_PEEK, 0, 1), NO_RECORD);
    expect_refusal(text_of("%s/16", server.default_url), IDEM_ERR_STORE,
                   "cannot select the database");
}

/* The mapped address works where the loopback interface has no ::1, as in many containers. */
Test(redis_open, ipv6)
{
    server = test_redis_start(TEST_REDIS_DURABLE);
    open_store(text_of("redis://[::ffff:127.0.0.1]:%d", server.port));
    dispatch_batch(0, 1, 10);
}

Test(redis_open, passwords)
{
    server = test_redis_start(TEST_REDIS_DURABLE "\nrequirepass \"s@c/r?e#t %\"");
    open_store(text_of("redis://:s@c%%2Fr%%3Fe%%23t%%20%%25@127.0.0.1:%d", server.port));
    dispatch_batch(0, 1, 10);
    expect_refusal(server.url, IDEM_ERR_STORE, "needs a password");
    expect_refusal(text_of("redis://:secret@127.0.0.1:%d", server.port), IDEM_ERR_STORE,
                   "wrong user name or password");

    test_redis_run(&server, "ACL SETUSER default nopass");
    expect_refusal(text_of("redis://:secret@127.0.0.1:%d", server.port), IDEM_ERR_STORE,
                   "the server has none");
}

Test(redis_open, the_documented_permissions_are_enough_and_the_vital_ones_are_checked)
{
    server = test_redis_start(TEST_REDIS_DURABLE "\n" DOCUMENTED_USER);
    const char *const url = text_of("redis://app:secret@127.0.0.1:%d", server.port);
    open_store(url);
    dispatch_batch(0, 2, 10);
    dispatch_batch(2, 2, 5000);
    assert_verdict(op_on(IDEM_OP_CLAIM, 9, 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_RENEW, 9, 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_RELEASE, 9, 1), GRANTED);

    expect_refusal(text_of("%s?prefix=other:", url), IDEM_ERR_STORE, "NOPERM");
    test_redis_run(&server, "ACL SETUSER app -info");
    expect_refusal(url, IDEM_ERR_STORE, "let this user run INFO");
    open_store(text_of("%s" RELAXED "&allow_eviction=true", url));
    dispatch_batch(10, 2, 10);
    test_redis_run(&server, "ACL SETUSER app +info");
    const char *const vital[] = { "set", "eval",    "evalsha", "mget", "pttl", "time",
                                  "del", "pexpire", "rename",  "sadd", "srem", "smembers" };
    for (size_t i = 0; i < sizeof vital / sizeof *vital; i++) {
        test_redis_run(&server, "ACL SETUSER app -%s", vital[i]);
        expect_refusal(url, IDEM_ERR_STORE, text_of("'%s'", vital[i]));
        test_redis_run(&server, "ACL SETUSER app +%s", vital[i]);
    }
}

Test(redis_open, a_server_that_may_evict_is_refused)
{
    server = test_redis_start("maxmemory-policy volatile-lru");
    open_store(server.url); /* with no limit, the policy never acts */

    test_redis_run(&server, "CONFIG SET maxmemory 100mb");
    expect_refusal(server.url, IDEM_ERR_STORE, "set maxmemory-policy noeviction");
    open_store(text_of("%s&allow_eviction=true", server.url));
    dispatch_batch(0, 1, 10);
    cr_assert_eq(try_open(server.url, (idem_store_settings){ PATIENT_MS, .inspect = true }),
                 IDEM_OK);
}

Test(redis_open, the_wrong_kind_of_server_is_told_apart)
{
    server = test_redis_start("cluster-enabled yes");
    expect_refusal(server.url, IDEM_ERR_STORE, "use redis+cluster://");
    const char *const as_cluster = text_of("redis+cluster://127.0.0.1:%d", server.port);
    expect_refusal(as_cluster, IDEM_ERR_STORE, "no node that serves slots");

    test_redis_configure(&server, "cluster-enabled no");
    test_redis_restart(&server);
    expect_refusal(as_cluster, IDEM_ERR_STORE, "cluster support disabled");

    test_redis absent = test_redis_reserve();
    test_redis_run(&server, "REPLICAOF 127.0.0.1 %d", absent.port);
    expect_refusal(server.url, IDEM_ERR_STORE, "read-only replica");
    test_redis_stop(&absent);
}

static void start_tls(const char *settings)
{
    certificates = test_certificates_make();
    server = test_redis_reserve();
    test_redis_use_tls(&server, &certificates);
    test_redis_configure(&server, TEST_REDIS_DURABLE "\n%s", settings);
    test_redis_restart(&server);
}

Test(redis_open, tls_is_verified)
{
    start_tls("");
    const char *const folder = certificates.path;
    const int port = server.port;
    expect_refusal(text_of("rediss://127.0.0.1:%d", port), IDEM_ERR_STORE, "not trusted");
    expect_refusal(text_of("rediss://127.0.0.1:%d?ca_file=%s/other-ca.crt", port, folder),
                   IDEM_ERR_STORE, "not trusted");
    expect_refusal(text_of("rediss://redis.test:%d?ca_file=%s/ca.crt", port, folder),
                   IDEM_ERR_STORE, "hostname mismatch");
    expect_refusal(text_of("%s&server_name=127.0.0.2", server.url), IDEM_ERR_STORE,
                   "IP address mismatch");
    expect_refusal(text_of("rediss://127.0.0.1:%d?ca_file=%s/none", port, folder),
                   IDEM_ERR_ARGUMENT, "ca_file for TLS: No such file");
    expect_refusal(text_of("redis://127.0.0.1:%d", port), IDEM_ERR_STORE, "rediss://");

    open_store(text_of("rediss://localhost:%d?ca_file=%s/ca.crt", port, folder));
    open_store(
        text_of("rediss://redis.test:%d?ca_file=%s/ca.crt&server_name=localhost", port, folder));
    open_store(text_of("rediss://redis.test:%d?verify=false", port));
    dispatch_batch(0, 1, 10);
}

Test(redis_open, the_system_s_minimum_version_of_tls_is_kept)
{
    start_tls("tls-protocols TLSv1.2");
    const char *const path = text_of("%s/openssl.cnf", certificates.path);
    test_write_file(path, "openssl_conf = all\n[all]\nssl_conf = ssl\n[ssl]\n"
                          "system_default = default_ssl\n[default_ssl]\nMinProtocol = TLSv1.3\n");
    REQUIRE(setenv("OPENSSL_CONF", path, 1) == 0);
    EXPECT_STATUS(IDEM_ERR_STORE,
                  try_open(server.url, (idem_store_settings){ .timeout_ms = PATIENT_MS }));
    CONTAINS(error.message, "the TLS handshake failed");
    test_redis_run(&server, "CONFIG SET tls-protocols TLSv1.3");
    open_store(server.url);
}

Test(redis_open, tls_with_a_client_certificate)
{
    start_tls("tls-auth-clients yes");
    const char *const with_certificate =
        text_of("%s&cert_file=%s/client.crt", server.url, certificates.path);
    expect_refusal(server.url, IDEM_ERR_STORE, "cert_file");
    expect_refusal(text_of("%s&key_file=%s/server.key", with_certificate, certificates.path),
                   IDEM_ERR_ARGUMENT, "key_file");
    open_store(text_of("%s&key_file=%s/client.key", with_certificate, certificates.path));
    dispatch_batch(0, 1, 10);
}

Test(redis_open, writing_to_a_dead_tls_server_raises_no_signal)
{
    start_tls("");
    open_store(server.url);
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    signal(SIGPIPE, SIG_DFL);
    test_redis_restart(&server);
    assert_verdict(sized_completion(0, 1, 1 << 20), GRANTED);
    replay_batch(0, 1, 1 << 20);
}

Test(redis_open, each_address_of_a_name_is_tried)
{
    server = test_redis_start(TEST_REDIS_DURABLE);
    resolver.adds_dead_address = true;
    open_store(text_of("redis://redis.test:%d", server.port));
    dispatch_batch(0, 1, 10);
}

Test(redis_open, a_resolver_that_hangs_holds_up_nothing_past_its_timeout)
{
    server = test_redis_start(TEST_REDIS_DURABLE);
    const char *const url = text_of("redis://redis.test:%d", server.port);
    open_store(url);
    resolver.hangs = true;
    idem_op *const claim = op_on(IDEM_OP_CLAIM, 0, 1);
    submit(claim, 50);
    await_answers(1);
    cr_assert_eq(claim->verdict, IDEM_VERDICT_NOT_APPLIED);
    CONTAINS(error.message, "timed out resolving its name");
    resolver.hangs = false;
    assert_verdict(claim, GRANTED);

    /* A connection that has had an answer reconnects on that. */
    resolver.hangs = true;
    test_redis_restart(&server);
    assert_verdict(claim, GRANTED);

    cr_assert_eq(try_open(url, (idem_store_settings){ .timeout_ms = 50 }), IDEM_ERR_STORE);
    CONTAINS(error.message, "timed out resolving its name");
}
