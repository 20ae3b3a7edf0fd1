#include "store/sql/table.h"

#include "base/ascii.h"
#include "store/url.h"

bool idem_sql_digest(idem_digest *digest, idem_bytes bytes)
{
    if (bytes.size == sizeof *digest)
        memcpy(digest, bytes.data, sizeof *digest);
    return bytes.size == sizeof *digest;
}

idem_status idem_sql_settings_read(idem_sql_settings *settings, char *query,
                                   const idem_store_settings *given, idem_error *error)
{
    idem_url_parameter parameters[] = { { .name = "table" }, { .name = "durability" } };
    const idem_status status = idem_url_parameters(query, parameters, 2, error);
    if (status != IDEM_OK)
        return status;
    const char *const table = parameters[0].value ? parameters[0].value : "idem_records";
    const char *const durability = parameters[1].value ? parameters[1].value : "full";

    *settings = (idem_sql_settings){
        .relaxed = idem_caseless_equal(durability, "relaxed"),
        .accepts_risks = given->inspect || !idem_caseless_equal(durability, "full"),
        .inspect = given->inspect,
        .timeout_ms = given->timeout_ms,
    };
    if (!settings->relaxed && !idem_caseless_equal(durability, "full") &&
        !idem_caseless_equal(durability, "unchecked"))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "durability must be full, unchecked or relaxed");
    const size_t length = strlen(table);
    if (length >= sizeof settings->table)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the table's name is over %zu bytes",
                              sizeof settings->table - 1);
    /* Taken as it is, a stray space would name a new table, in which every key is unused. */
    if (table[0] == ' ' || table[length - 1] == ' ')
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the table's name starts or ends with a space");
    memcpy(settings->table, table, length + 1);
    return IDEM_OK;
}

idem_status idem_sql_check_version(const char *table, const char *version, idem_error *error)
{
    if (!version)
        return idem_error_set(error, IDEM_ERR_STORE, "there is no table named %s", table);
    if (*version == '\0')
        return idem_error_set(error, IDEM_ERR_STORE,
                              "the table %s is not idem's; name another with table= in the URL",
                              table);
    if (strcmp(version, "1") != 0)
        return idem_error_set(error, IDEM_ERR_STORE,
                              "the table %s has version %s, and this idem reads version 1", table,
                              version);
    return IDEM_OK;
}

static void refuse_risk(void *error, const idem_finding *finding)
{
    /* An asynchronous standby loses nothing unless it is promoted. */
    if (finding->risk && strcmp(finding->setting, "replication") != 0)
        idem_error_set(error, IDEM_ERR_STORE,
                       "%s = %s: %s; or accept that with durability=relaxed in the URL "
                       "(durability=unchecked still waits for each commit)",
                       finding->setting, finding->value, finding->risk);
}

idem_status idem_sql_refuse_risks(idem_connection *connection, const idem_sql_settings *settings,
                                  idem_error *error)
{
    idem_error cause = { 0 };
    if (!settings->accepts_risks)
        connection->store->methods->check(connection, refuse_risk, &cause, &cause);
    return cause.code ? idem_error_set(error, IDEM_ERR_STORE, "%s", cause.message) : IDEM_OK;
}

static uint64_t fnv1a(uint64_t hash, const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

int64_t idem_sql_lock_number(const char *table, const idem_digest *id)
{
    const uint64_t seed =
        fnv1a(UINT64_C(0xcbf29ce484222325), (const unsigned char *)table, strlen(table));
    return (int64_t)(fnv1a(seed, id->bytes, sizeof id->bytes) >> 2) + 1;
}

void idem_sql_deny_resent(idem_op *claim)
{
    if (claim->verdict == IDEM_VERDICT_GRANTED)
        claim->verdict = IDEM_VERDICT_PENDING;
}

/* An insertion sort, since it is stable and a batch is short. */
size_t idem_sql_take_batch(idem_sql_batch *batch, idem_op *const *ops, size_t count)
{
    idem_op **const sorted = batch->ops;
    batch->count = count < IDEM_SQL_BATCH_MAX ? count : IDEM_SQL_BATCH_MAX;
    for (size_t i = 0; i < batch->count; i++) {
        size_t at = i;
        for (; at > 0 && memcmp(&sorted[at - 1]->id, &ops[i]->id, sizeof ops[i]->id) > 0; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = ops[i];
    }
    return batch->count;
}
