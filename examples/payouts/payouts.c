/* The handlers. Neither the table nor the bank guards against a second run. */
#include "../ledger/sql.h"
#include "bank.h"
#include "payouts.idem.h"

/* After a crash this starts again from the top, and the steps that had finished only replay. */
idem_status pay_out(idem_call *call, const payout *cmd)
{
    idem_bus *const bus = idem_call_bus(call);
    idem_reply *const reply = idem_call_reply(call);

    const reservation held = { cmd->account, cmd->number, cmd->cents };
    idem_status status = reservation_dispatch(bus, &held, reply);
    if (status == IDEM_ERR_REJECTED)
        return idem_reject(call, 402, "not enough money");
    if (status != IDEM_OK)
        return status; /* no outcome yet, so it will run again */

    const transfer sent = { cmd->account, cmd->number, cmd->cents, cmd->iban };
    status = transfer_dispatch(bus, &sent, reply);
    if (status != IDEM_OK && status != IDEM_ERR_REJECTED)
        return status;

    const settlement settled = { cmd->account, cmd->number, cmd->cents, .paid = status == IDEM_OK };
    status = settlement_dispatch(bus, &settled, reply);
    if (status != IDEM_OK)
        return status;
    return settled.paid ? IDEM_OK : idem_reject(call, 422, "the bank refused the payout");
}

idem_status send_to_bank(idem_call *call, const transfer *cmd)
{
    const char *const reference = idem_derive_key(call, "bank");
    if (!reference)
        return idem_fail(call, 503, "out of memory");
    switch (bank_pay(reference, cmd->iban, cmd->cents)) {
    case BANK_PAID:
        return IDEM_OK;
    case BANK_NOT_PAID:
        return idem_reject(call, 422, "there is no such account");
    default:
        return idem_abandon(call, 504, "the bank timed out, and may have paid");
    }
}

idem_status ask_bank(idem_call *call, const transfer *cmd)
{
    (void)cmd;
    const char *const reference = idem_derive_key(call, "bank");
    switch (reference ? bank_look_up(reference) : BANK_TIMED_OUT) {
    case BANK_PAID:
        return IDEM_OK;
    case BANK_NOT_PAID:
        return idem_fail(call, 404, "the bank has not paid"); /* send_to_bank() runs next */
    default:
        return idem_abandon(call, 504, "the bank timed out"); /* it is asked again later */
    }
}

static idem_status sql_failed(idem_call *call)
{
    return idem_fail(call, 500, "the account's SQL failed");
}

idem_status reserve(idem_call *call, const reservation *cmd)
{
    int64_t left = 0;
    if (!sql_run(call,
                 "UPDATE payout_accounts SET reserved = reserved + $1 WHERE id = $2 "
                 "RETURNING deposited - reserved - paid",
                 2, (const int64_t[]){ cmd->cents, cmd->account }, &left))
        return sql_failed(call);
    return left < 0 ? idem_reject(call, 402, "not enough money") : IDEM_OK;
}

idem_status settle(idem_call *call, const settlement *cmd)
{
    if (!sql_run(call,
                 "UPDATE payout_accounts SET reserved = reserved - $1, paid = paid + $2 "
                 "WHERE id = $3",
                 3, (const int64_t[]){ cmd->cents, cmd->paid ? cmd->cents : 0, cmd->account },
                 NULL))
        return sql_failed(call);
    return IDEM_OK;
}

idem_status read_funds(idem_call *call, const statement *cmd, funds *result)
{
    const int64_t *const id = &cmd->account;
    const bool ok =
        sql_run(call,
                "CREATE TABLE IF NOT EXISTS payout_accounts "
                "(id bigint PRIMARY KEY, deposited bigint, reserved bigint, paid bigint)",
                0, NULL, NULL) &&
        sql_run(call,
                "INSERT INTO payout_accounts VALUES ($1, 1000000000, 0, 0) ON CONFLICT DO NOTHING",
                1, id, NULL) &&
        sql_run(call, "SELECT reserved FROM payout_accounts WHERE id = $1", 1, id,
                &result->reserved) &&
        sql_run(call, "SELECT paid FROM payout_accounts WHERE id = $1", 1, id, &result->paid);
    return ok ? IDEM_OK : sql_failed(call);
}
