#include "store/sql/table.h"

#include "store/url.h"

#include <strings.h>

idem_sql_row idem_sql_row_of(const idem_record *record)
{
    const char *const name = record->name ? record->name : "";
    const idem_bytes nothing = { (const unsigned char *)"", 0 };
    return (idem_sql_row){
        .numbers = { record->format, record->state, record->attempt, (int64_t)record->owner,
                     record->expires_at_ms, record->claimed_at_ms, record->lease_until_ms },
        .strings = { { record->fingerprint.bytes, sizeof record->fingerprint },
                     { (const unsigned char *)name, strlen(name) },
                     record->outcome.size > 0 ? record->outcome : nothing },
    };
}

/* No format, state or attempt is 0, so a number out of range is refused rather than wrapped. */
static uint32_t in_range(int64_t number)
{
    return number >= 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

idem_record idem_sql_record_of(const idem_sql_row *row)
{
    idem_record record = {
        .format = in_range(row->numbers[0]),
        .state = (idem_record_state)in_range(row->numbers[1]),
        .attempt = in_range(row->numbers[2]),
        .owner = (uint64_t)row->numbers[3],
        .expires_at_ms = row->numbers[4],
        .claimed_at_ms = row->numbers[5],
        .lease_until_ms = row->numbers[6],
        .name = row->strings[1].data ? (const char *)row->strings[1].data : "",
        .outcome = row->strings[2],
    };
    if (row->strings[0].size == sizeof record.fingerprint)
        memcpy(&record.fingerprint, row->strings[0].data, sizeof record.fingerprint);
    else
        record.attempt = 0;
    return record;
}

bool idem_sql_visit(idem_record_visitor *visit, void *context, idem_bytes id,
                    const idem_sql_row *row, int64_t now_ms)
{
    const idem_record record = idem_sql_record_of(row);
    idem_digest digest;
    if (id.size != sizeof digest || record.state == IDEM_RECORD_DONE ||
        record.expires_at_ms <= now_ms)
        return true;
    memcpy(&digest, id.data, sizeof digest);
    return visit(context, &digest, &record, now_ms);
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
        .relaxed = strcasecmp(durability, "relaxed") == 0,
        .inspect = given->inspect,
        .timeout_ms = given->timeout_ms,
    };
    if (!settings->relaxed && strcasecmp(durability, "full") != 0)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "durability must be full or relaxed");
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
    if (strcmp(version, IDEM_SQL_VERSION) != 0)
        return idem_error_set(
            error, IDEM_ERR_STORE,
            "the table %s has version %s, and this version of idem reads version " IDEM_SQL_VERSION,
            table, version);
    return IDEM_OK;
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

void idem_sql_answer_locked(idem_op *op)
{
    if (op->kind == IDEM_OP_CLAIM || op->kind == IDEM_OP_FORGET)
        idem_op_answer(op, IDEM_VERDICT_LOCKED, NULL, op->now_ms);
    else
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "an open transaction holds the key");
}

void idem_sql_deny_resent(idem_op *claim)
{
    if (claim->verdict == IDEM_VERDICT_GRANTED)
        claim->verdict = IDEM_VERDICT_PENDING;
}

/* An insertion sort, since it is stable and a batch is short. */
void idem_sql_sort(idem_op **sorted, idem_op *const *ops, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && memcmp(&sorted[at - 1]->id, &ops[i]->id, sizeof ops[i]->id) > 0; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = ops[i];
    }
}
