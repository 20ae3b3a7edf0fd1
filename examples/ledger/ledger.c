/* The handlers. Nothing here guards against a second run: the tables have no key for a transfer. */
#include "ledger.h"

#include "sql.h"

static idem_status sql_failed(idem_call *call)
{
    return idem_fail(call, 500, "the ledger's SQL failed");
}

idem_status create_accounts(idem_call *call, const open_books *cmd)
{
    bool ok =
        sql_run(call,
                "CREATE TABLE IF NOT EXISTS ledger_accounts "
                "(run bigint, id bigint, balance bigint, PRIMARY KEY (run, id))",
                0, NULL, NULL) &&
        sql_run(call, "CREATE TABLE IF NOT EXISTS ledger_entries (run bigint, transfer bigint)", 0,
                NULL, NULL);
    for (int64_t id = 0; ok && id < ACCOUNTS; id++)
        ok = sql_run(call, "INSERT INTO ledger_accounts VALUES ($1, $2, $3)", 3,
                     (const int64_t[]){ cmd->run, id, OPENING_BALANCE }, NULL);
    return ok ? IDEM_OK : sql_failed(call);
}

static bool add(idem_call *call, int64_t run, int64_t account, int64_t amount)
{
    return sql_run(call,
                   "UPDATE ledger_accounts SET balance = balance + $1 WHERE run = $2 AND id = $3",
                   3, (const int64_t[]){ amount, run, account }, NULL);
}

static bool read_balance(idem_call *call, int64_t run, int64_t account, int64_t *balance)
{
    return sql_run(call, "SELECT balance FROM ledger_accounts WHERE run = $1 AND id = $2", 2,
                   (const int64_t[]){ run, account }, balance);
}

idem_status move_money(idem_call *call, const transfer *cmd, receipt *result)
{
    /* The lower account goes first, so that two transfers cannot deadlock. */
    const bool upward = cmd->from < cmd->to;
    const int64_t change = upward ? -cmd->amount : cmd->amount;
    if (!add(call, cmd->run, upward ? cmd->from : cmd->to, change) ||
        !add(call, cmd->run, upward ? cmd->to : cmd->from, -change) ||
        !sql_run(call, "INSERT INTO ledger_entries VALUES ($1, $2)", 2,
                 (const int64_t[]){ cmd->run, cmd->number }, NULL) ||
        !read_balance(call, cmd->run, cmd->from, &result->balance))
        return sql_failed(call);

    /* A rejection undoes the writes above, and every retry gets it too. */
    return result->balance < 0 ? idem_reject(call, 402, "not enough money") : IDEM_OK;
}

idem_status read_books(idem_call *call, const audit *cmd, report *result)
{
    bool ok = sql_run(call, "SELECT count(*) FROM ledger_entries WHERE run = $1", 1, &cmd->run,
                      &result->entries) &&
              sql_run(call, "SELECT count(DISTINCT transfer) FROM ledger_entries WHERE run = $1", 1,
                      &cmd->run, &result->transfers);
    for (int64_t id = 0; ok && id < ACCOUNTS; id++)
        ok = read_balance(call, cmd->run, id, &result->balances[id]);
    return ok ? IDEM_OK : sql_failed(call);
}
