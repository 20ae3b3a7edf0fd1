#include "bus/transaction.h"

#include "bus/bus.h"
#include "bus/drive.h"

typedef struct open_transaction {
    const idem_job *job;
    idem_connection *connection;
    const struct open_transaction *outer;
} open_transaction;

static _Thread_local const open_transaction *innermost;

idem_connection *idem_transaction_current(const idem_bus *bus)
{
    for (const open_transaction *open = innermost; open; open = open->outer)
        if (open->job->bus == bus && open->job->forks == bus->forks)
            return open->connection;
    return NULL;
}

void idem_transaction_admit(idem_job *job)
{
    idem_ticket *const ticket = &job->ticket;
    if (ticket->step != IDEM_STEP_ASK || ticket->transactional ||
        !job->bus->methods.single_writer || !idem_transaction_current(job->bus))
        return;
    if (ticket->op.take_over)
        ticket->transactional = true;
    else
        idem_job_refuse(job, IDEM_ERR_ARGUMENT,
                        "'%s' cannot run inside this store's transaction, whose rollback would "
                        "erase its record; mark its handler IDEM_TRANSACTIONAL or IDEM_RERUN, or "
                        "dispatch it outside",
                        ticket->op.name);
}

static void try_once(idem_job *job, idem_connection *connection, idem_job_action *run)
{
    const idem_bus *const bus = job->bus;
    idem_ticket *const ticket = &job->ticket;
    bus->methods.begin(connection, &ticket->op, bus->options.timeout_ms);
    idem_job_answered(job);
    if (ticket->step != IDEM_STEP_RUN)
        return;

    const open_transaction open = { .job = job, .connection = connection, .outer = innermost };
    innermost = &open;
    run(job);
    innermost = open.outer;

    if (ticket->step == IDEM_STEP_ASK) {
        bus->methods.end(connection, &ticket->op, ticket->keep_writes, bus->options.timeout_ms);
        /* A savepoint commits nothing, and to claim again could escape the outer transaction. */
        if (ticket->op.verdict == IDEM_VERDICT_UNKNOWN && idem_transaction_current(bus))
            ticket->op.verdict = IDEM_VERDICT_NOT_APPLIED;
        idem_job_answered(job);
    }
}

static void try_on_own_connection(idem_job *job, idem_job_action *run)
{
    idem_bus *const bus = job->bus;
    idem_line *const line = idem_pool_borrow(&bus->transactions, &job->error);
    if (!line) {
        job->ticket.op.verdict = IDEM_VERDICT_NOT_APPLIED;
        idem_job_answered(job);
        return;
    }
    try_once(job, line->connection, run);
    if (job->forks == bus->forks)
        idem_pool_give_back(&bus->transactions, line);
}

void idem_job_transact(idem_job *job, idem_job_action *run)
{
    idem_connection *const joined = idem_transaction_current(job->bus);
    while (job->ticket.transactional && job->ticket.step <= IDEM_STEP_WAIT) {
        if (job->ticket.step == IDEM_STEP_WAIT)
            idem_job_wait(job);
        else if (joined)
            try_once(job, joined, run);
        else
            try_on_own_connection(job, run);
    }
    /* A handler that broke its transaction leaves an abandonment to record outside it. */
    idem_job_drive(job);
}
