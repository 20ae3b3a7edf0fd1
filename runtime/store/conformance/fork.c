/* The case for a store that is carried across fork(). */
#include "store/conformance/cases.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static bool expects_forks(const idem_store_methods *methods)
{
    return methods->connect || methods->forking;
}

static void announce(idem_trial *trial, idem_fork_phase phase)
{
    if (trial->methods->forking)
        trial->methods->forking(trial->store, phase);
}

/* It ends with no record, so the parent need not know whether the two share their records. */
static void work_on(idem_trial *trial, idem_trial_key *key, idem_trial_key *done)
{
    static const idem_op_kind kinds[] = { IDEM_OP_CLAIM, IDEM_OP_COMPLETE, IDEM_OP_FORGET };
    for (size_t i = 0; i < 4 * sizeof kinds / sizeof *kinds; i++) {
        idem_trial_queue(trial, key, kinds[i % (sizeof kinds / sizeof *kinds)]);
        idem_trial_queue_rival(trial, done, IDEM_OP_CLAIM);
        idem_trial_send(trial);
    }
}

static _Noreturn void be_child(idem_trial *trial, idem_trial_key *key, idem_trial_key *done,
                               int report)
{
    if (trial->methods->disconnect)
        trial->methods->disconnect(trial->connection, true);
    trial->connection = idem_trial_connect(trial);
    work_on(trial, key, done);
    idem_trial_disconnect(trial, trial->connection);
    _exit(write(report, &trial->failure, sizeof trial->failure) < 0);
}

static void hear_child(idem_trial *trial, pid_t child, int report)
{
    struct pollfd watch = { .fd = report, .events = POLLIN };
    idem_error failure;
    if (TEMP_FAILURE_RETRY(poll(&watch, 1, 2 * IDEM_TRIAL_TIMEOUT_MS)) != 1) {
        idem_trial_fail(trial, "the child hung");
        kill(child, SIGKILL);
    } else if (read(report, &failure, sizeof failure) != sizeof failure) {
        idem_trial_fail(trial, "the child crashed");
    } else if (failure.code != IDEM_OK) {
        idem_trial_fail(trial, "in the child, %s", failure.message);
    }
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

static void both_carry_on(idem_trial *trial)
{
    idem_trial_key *const done = idem_trial_key_in(trial, IDEM_TRIAL_DONE);
    idem_trial_key *const parents = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    idem_trial_key *const childs = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    idem_trial_key_in(trial, IDEM_TRIAL_LIVE);
    idem_trial_send(trial);
    int ends[2];
    if (trial->failed || pipe2(ends, O_CLOEXEC) != 0) {
        idem_trial_fail(trial, "cannot make a pipe");
        return;
    }

    announce(trial, IDEM_FORK_BEFORE);
    const pid_t child = fork();
    announce(trial, child == 0 ? IDEM_FORK_CHILD : IDEM_FORK_PARENT);
    if (child == 0)
        be_child(trial, childs, done, ends[1]);
    close(ends[1]);
    work_on(trial, parents, done);
    if (child < 0)
        idem_trial_fail(trial, "cannot fork");
    else
        hear_child(trial, child, ends[0]);
    close(ends[0]);
    idem_trial_audit(trial);
}

const idem_case idem_fork_cases[] = {
    { "fork/parent_and_child_both_carry_on", both_carry_on, expects_forks },
    { 0 },
};
