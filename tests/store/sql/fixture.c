#include "fixture.h"

#include "base/arena.h"
#include "store/details.h"

#include <unistd.h>

const char *url;
atomic_int runs;
static idem_arena answers;

void set_up(void)
{
    url = database_create();
    database_run("CREATE TABLE effects (n integer NOT NULL)");
}

void tear_down(void)
{
    idem_reply_free(&reply);
    idem_bus_close(bus);
    idem_arena_free(&answers);
    database_remove();
}

void open_bus(const char *store_url, uint64_t timeout_ms)
{
    idem_bus_close(bus);
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.timeout_ms = timeout_ms;
    /* On a loaded machine, a short timeout may not be enough to open it. */
    for (int tries = 1; idem_bus_open(&bus, store_url, &options, &error) != IDEM_OK; tries++)
        if (timeout_ms >= LONG_TIMEOUT_MS || tries == 100)
            test_die(__FILE__, __LINE__, error.message);
}

const char *refusal(const char *store_url, bool inspect, idem_status status)
{
    idem_connection *connection;
    const idem_store_settings settings = { .timeout_ms = LONG_TIMEOUT_MS, .inspect = inspect };
    cr_assert_eq(test_store_open(&connection, store_url, settings, &error), status, "%s: %s",
                 store_url, error.message);
    return text_of("%s", error.message);
}

idem_connection *open_store(const char *store_url, bool inspect)
{
    idem_connection *connection;
    const idem_store_settings settings = { .timeout_ms = LONG_TIMEOUT_MS, .inspect = inspect };
    if (test_store_open(&connection, store_url, settings, &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    return connection;
}

idem_op op_on(idem_op_kind kind, unsigned char key)
{
    return (idem_op){ .kind = kind,
                      .attempt = 1,
                      .owner = 7,
                      .id.bytes = { key },
                      .lease_ms = LONG_TIMEOUT_MS,
                      .ttl_ms = LONG_TIMEOUT_MS,
                      .name = "test",
                      .memory = &answers,
                      .error = &reply.error };
}

idem_verdict execute(idem_connection *connection, idem_op_kind kind, unsigned char key)
{
    idem_op op = op_on(kind, key);
    return test_execute(connection, &op, LONG_TIMEOUT_MS);
}

idem_verdict begin(idem_connection *connection, unsigned char key)
{
    idem_op claim = op_on(IDEM_OP_CLAIM, key);
    connection->store->methods->begin(connection, &claim, LONG_TIMEOUT_MS);
    return claim.verdict;
}

idem_verdict end(idem_connection *connection, idem_op_kind kind, unsigned char key)
{
    idem_op op = op_on(kind, key);
    connection->store->methods->end(connection, &op, kind == IDEM_OP_COMPLETE, LONG_TIMEOUT_MS);
    return op.verdict;
}

void abandon_recoverable(idem_connection *connection, unsigned char key)
{
    unsigned char details[IDEM_DETAILS_HEAD_SIZE];
    idem_details_head_write(details, &(idem_details_head){ .recoverable = true });
    idem_op op = op_on(IDEM_OP_ABANDON, key);
    op.outcome = (idem_bytes){ details, sizeof details };
    cr_assert_eq(test_execute(connection, &op, LONG_TIMEOUT_MS), IDEM_VERDICT_GRANTED);
}

static bool count_record(void *count, const idem_digest *id, const idem_record *record, int64_t now)
{
    (void)id, (void)record, (void)now;
    return ++*(int *)count;
}

int count_recoverable(idem_connection *connection)
{
    int count = 0;
    EXPECT_STATUS(IDEM_OK, connection->store->methods->list_recoverable(connection, count_record,
                                                                        &count, &error));
    return count;
}

static void add_risk(void *context, const idem_finding *finding)
{
    const char **risks = context;
    if (finding->risk)
        *risks = text_of("%s%s=%s ", *risks, finding->setting, finding->value);
}

const char *risks_of(const char *store_url)
{
    idem_connection *connection = open_store(store_url, true);
    const char *risks = "";
    cr_expect_eq(connection->store->methods->check(connection, add_risk, &risks, NULL), IDEM_OK);
    test_store_close(connection);
    return risks;
}

idem_status run_script(idem_call *call, const script *cmd, receipt *result)
{
    result->run = ++runs;
    if (cmd->sql)
        database_run_in(call, cmd->sql);
    return cmd->then ? cmd->then(call) : IDEM_OK;
}

idem_status handle_plain(idem_call *call, const plain *cmd, receipt *result)
{
    result->run = ++runs;
    return cmd->then ? cmd->then(call) : IDEM_OK;
}

idem_status run(const char *key, const char *sql, script_ending *then)
{
    return script_dispatch(bus, &(script){ key, sql, then }, &(receipt){ 0 }, &reply);
}

idem_status run_plain(const char *key, script_ending *then)
{
    return plain_dispatch(bus, &(plain){ key, then }, &(receipt){ 0 }, &reply);
}

long long effects(void)
{
    return database_run("SELECT count(*) FROM effects");
}

idem_status reject(idem_call *call)
{
    return idem_reject(call, 402, "no funds");
}

idem_status fail(idem_call *call)
{
    return idem_fail(call, 503, "not now");
}

idem_status abandon(idem_call *call)
{
    return idem_abandon(call, 504, "no idea");
}

static atomic_bool *stuck;

static idem_status stick(idem_call *call)
{
    (void)call;
    for (*stuck = true; *stuck;)
        pause();
    return IDEM_OK;
}

pid_t start_stuck_child(const char *key, const char *sql)
{
    stuck = test_shared_memory(sizeof *stuck);
    pid_t child = test_fork();
    if (child == 0) {
        open_bus(url, LONG_TIMEOUT_MS);
        run(key, sql, stick);
        test_die(__FILE__, __LINE__, reply.error.message);
    }
    AWAIT_FOR(LONG_TIMEOUT_MS, *stuck, test_sleep_ms(1));
    return child;
}

idem_status run_when_free(const char *key, const char *sql)
{
    AWAIT_FOR(20000, run(key, sql, NULL) != IDEM_ERR_IN_PROGRESS, test_sleep_ms(10));
    return reply.status;
}
