#include "payer.h"

#include "commands.idem.h"
#include "support/process.h"

enum { GROUP_MAX = 4 };

static uint32_t cents_of(uint32_t number)
{
    return 100 + 3 * number;
}

/* Handlers */

/* One run of a handler or of the recovery function. */
typedef struct run {
    payer *host;
    account *account;
    uint32_t id;
    dice luck;
} run;

static run start_run(idem_call *call, uint32_t number, receipt *result)
{
    payer *const host = idem_context(call);
    books *const kept = host->books;
    kept->recovered_runs += idem_call_is_recovered(call);
    result->run = ++kept->runs;
    return (run){ host, &kept->accounts[number], result->run, { kept->dice++ } };
}

static void take_time(run *self)
{
    test_sleep_ms(dice_between(&self->luck, self->host->slow_ms_min, self->host->slow_ms_max));
}

static bool has_mishap(run *self)
{
    return dice_chance(&self->luck, self->host->mishaps);
}

static void count_step(const run *self, payout_step which, bool was_finished)
{
    self->account->runs[which]++;
    if (was_finished)
        self->account->broken = "a finished step ran again";
}

idem_status enter(idem_call *call, const entry *cmd, receipt *result)
{
    run self = start_run(call, cmd->number, result);
    count_step(&self, cmd->step, cmd->was_finished);
    take_time(&self);
    return has_mishap(&self) ? idem_fail(call, 0, "the books are busy") : IDEM_OK;
}

idem_status pay(idem_call *call, const transfer *cmd, receipt *result)
{
    run self = start_run(call, cmd->number, result);
    count_step(&self, STEP_TRANSFER, cmd->was_finished);
    if (cmd->cents != cents_of(cmd->number))
        self.account->broken = "its payload changed";
    if (has_mishap(&self))
        return idem_fail(call, 0, "the bank is down");
    self.account->owed = true;
    take_time(&self);
    if (bank_refuses(cmd->number))
        return idem_reject(call, (int)self.id, "the bank refuses");
    const bool paid = !has_mishap(&self) && bank_pay(self.account, idem_attempt(call));
    take_time(&self);
    return paid && !has_mishap(&self) ? IDEM_OK : idem_abandon(call, 0, "the bank timed out");
}

idem_status ask_bank(idem_call *call, const transfer *cmd, receipt *result)
{
    run self = start_run(call, cmd->number, result);
    self.host->books->questions++;
    self.account->owed = true;
    if (cmd->was_finished)
        self.account->broken = "the bank was asked about a finished transfer";
    take_time(&self);
    if (has_mishap(&self))
        return idem_abandon(call, 0, "the bank timed out");
    return !self.host->never_asks && bank_has_paid(self.account, idem_attempt(call))
               ? IDEM_OK
               : idem_fail(call, 0, "the bank has not paid");
}

static bool has_outcome(idem_status status)
{
    return status == IDEM_OK || status == IDEM_ERR_REJECTED;
}

static idem_status take_step(idem_call *call, const run *parent, const payout *cmd,
                             payout_step which)
{
    _Atomic uint32_t *const outcome = &parent->account->outcome[which];
    idem_bus *const bus = idem_call_bus(call);
    idem_reply *const reply = idem_call_reply(call);
    idem_command entering = idem_command_entry;
    entering.transactional = which == STEP_RECORD && parent->host->transactions;
    const bool was_finished = *outcome != 0;
    receipt got;
    const idem_status status =
        which == STEP_TRANSFER
            ? transfer_dispatch(bus, &(transfer){ cmd->number, cmd->cents, was_finished }, &got,
                                reply)
            : idem_dispatch(bus, &entering, &(entry){ cmd->number, which, was_finished }, &got,
                            reply);

    const uint32_t given = status == IDEM_OK ? got.run : (uint32_t)reply->error.code;
    uint32_t earlier = 0;
    if (has_outcome(status) && reply->recorded &&
        !atomic_compare_exchange_strong(outcome, &earlier, given) && earlier != given)
        parent->account->broken = "a step had two recorded outcomes";
    return status;
}

static void count_running(const payer *host, int change)
{
    if (host->running)
        *host->running += change;
}

idem_status pay_out(idem_call *call, const payout *cmd, receipt *result)
{
    run self = start_run(call, cmd->number, result);
    self.account->owed = true;
    if (cmd->number == self.host->books->poison) {
        self.host->books->poison_runs++;
        test_sleep_ms(self.host->slow_ms_min / 2); /* so that others are under way */
        self.host->crash(self.host);
        return idem_abandon(call, 0, "its process has crashed");
    }
    count_running(self.host, 1);
    idem_status status = IDEM_OK;
    for (payout_step which = 0; which < STEPS && has_outcome(status); which++)
        status = take_step(call, &self, cmd, which);
    count_running(self.host, -1);
    return status == IDEM_OK && has_mishap(&self) ? idem_fail(call, 0, "not yet") : status;
}

/* Clients */

static void hear(void *context, idem_reply *reply)
{
    account *const sent = context;
    const idem_status status = reply->status;
    sent->disowned = status == IDEM_ERR_FAILED || status == IDEM_ERR_STORE;
    /* A recovery can take the key over before the answer to its first claim arrives. */
    if (!has_outcome(status) && !sent->disowned && status != IDEM_ERR_ABANDONED &&
        status != IDEM_ERR_IN_PROGRESS)
        sent->broken = idem_status_name(status);
    idem_reply_free(reply);
}

bool payer_send(payer *self, dice *luck)
{
    books *const kept = self->books;
    const uint32_t way = dice_below(luck, 3);
    const uint32_t wanted = dice_between(luck, 1, GROUP_MAX);
    const uint32_t first = atomic_fetch_add(&kept->sent, wanted);
    if (first >= kept->capacity)
        return false;
    const uint32_t count = wanted < kept->capacity - first ? wanted : kept->capacity - first;

    const bool lone = dice_chance(luck, 300);
    const idem_command *const command = lone ? &idem_command_transfer : &idem_command_payout;
    payout payouts[GROUP_MAX];
    transfer transfers[GROUP_MAX];
    receipt results[GROUP_MAX];
    idem_reply replies[GROUP_MAX];
    account *const accounts = &kept->accounts[first];
    for (uint32_t i = 0; i < count; i++) {
        accounts[i].is_lone = lone;
        payouts[i] = (payout){ first + i, cents_of(first + i) };
        transfers[i] = (transfer){ first + i, cents_of(first + i), false };
        replies[i] = (idem_reply)IDEM_REPLY_INIT;
    }

    idem_loop *loop = NULL;
    if (way == 0)
        idem_dispatch_many(self->bus, command, lone ? (void *)transfers : (void *)payouts, count,
                           results, replies);
    else if (way == 1)
        REQUIRE(idem_loop_open(&loop, self->bus, NULL, NULL) == IDEM_OK);
    for (uint32_t i = 0; i < count; i++) {
        const void *const payload = lone ? (void *)&transfers[i] : (void *)&payouts[i];
        if (way == 2)
            idem_dispatch(self->bus, command, payload, &results[i], &replies[i]);
        if (loop)
            REQUIRE(idem_submit(loop, command, payload, &results[i], &replies[i], hear,
                                &accounts[i]) == IDEM_OK);
        else
            hear(&accounts[i], &replies[i]);
    }
    idem_loop_close(loop);
    return true;
}

void payer_send_one(payer *self, bool poisoned)
{
    const uint32_t number = self->books->sent++;
    REQUIRE(number < self->books->capacity);
    if (poisoned)
        self->books->poison = number;
    receipt result;
    idem_reply reply = IDEM_REPLY_INIT;
    payout_dispatch(self->bus, &(payout){ number, cents_of(number) }, &result, &reply);
    hear(&self->books->accounts[number], &reply);
}

void payer_open(payer *self, idem_store *store, idem_bus_options options,
                const idem_recovery_options *recovery_options)
{
    options.context = self;
    REQUIRE(idem_bus_open_store(&self->bus, store, &options, NULL) == IDEM_OK);
    REQUIRE(idem_recovery_open(&self->recovery, self->bus, &commands_map, recovery_options, NULL) ==
            IDEM_OK);
}

void payer_close(payer *self)
{
    idem_recovery_close(self->recovery);
    idem_bus_close(self->bus);
}
