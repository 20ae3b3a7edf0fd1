/* The case for a store that is carried across fork(). */
#include "store/conformance/harness.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void announce(idem_test *test, idem_fork_phase phase)
{
    if (test->methods->forking)
        test->methods->forking(test->store, phase);
}

/* It ends with no record, so the parent need not know whether the two share their records. */
static void work_on(idem_test *test, idem_test_key *key, idem_test_key *done)
{
    static const idem_op_kind kinds[] = { IDEM_OP_CLAIM, IDEM_OP_COMPLETE, IDEM_OP_FORGET };
    for (size_t i = 0; i < 4 * sizeof kinds / sizeof *kinds; i++) {
        idem_test_queue(test, key, kinds[i % (sizeof kinds / sizeof *kinds)]);
        idem_test_queue_rival(test, done, IDEM_OP_CLAIM);
        idem_test_send(test);
    }
}

static _Noreturn void be_child(idem_test *test, idem_test_key *key, idem_test_key *done, int report)
{
    if (test->methods->disconnect)
        test->methods->disconnect(test->connection, true);
    test->connection = idem_test_connect(test);
    work_on(test, key, done);
    idem_test_disconnect(test, test->connection);
    _exit(write(report, &test->failure, sizeof test->failure) < 0);
}

static void wait_for_child(idem_test *test, pid_t child, int report)
{
    struct pollfd watch = { .fd = report, .events = POLLIN };
    idem_error failure;
    if (TEMP_FAILURE_RETRY(poll(&watch, 1, 2 * IDEM_TEST_TIMEOUT_MS)) != 1) {
        idem_test_fail(test, "the child hung");
        kill(child, SIGKILL);
    } else if (read(report, &failure, sizeof failure) != sizeof failure) {
        idem_test_fail(test, "the child crashed");
    } else if (failure.code != IDEM_OK) {
        idem_test_fail(test, "in the child, %s", failure.message);
    }
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

static void both_carry_on(idem_test *test)
{
    idem_test_key *const done = idem_test_key_in(test, IDEM_TEST_DONE);
    idem_test_key *const parents = idem_test_key_in(test, IDEM_TEST_NONE);
    idem_test_key *const childs = idem_test_key_in(test, IDEM_TEST_NONE);
    idem_test_key_in(test, IDEM_TEST_LIVE);
    idem_test_send(test);
    int ends[2];
    if (test->failed || pipe2(ends, O_CLOEXEC) != 0) {
        idem_test_fail(test, "cannot make a pipe");
        return;
    }

    announce(test, IDEM_FORK_BEFORE);
    const pid_t child = fork();
    announce(test, child == 0 ? IDEM_FORK_CHILD : IDEM_FORK_PARENT);
    if (child == 0)
        be_child(test, childs, done, ends[1]);
    close(ends[1]);
    work_on(test, parents, done);
    if (child < 0)
        idem_test_fail(test, "cannot fork");
    else
        wait_for_child(test, child, ends[0]);
    close(ends[0]);
    idem_test_check_all(test);
}

const idem_case idem_fork_cases[] = {
    { "fork/parent_and_child_both_carry_on", .run = both_carry_on },
    { 0 },
};
