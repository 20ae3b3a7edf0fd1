/* Two builds, on either side of an IDEM_FORMERLY, race for the same keys. */
#include "ledger.h"

#include "support/check.h"

Test(formerly, each_key_runs_once_and_the_later_build_replays_it)
{
    const test_folder folder = test_folder_make();
    const char *const path = text_of("%s/ledger", folder.path);
    ledger *const shared = open_ledger(path);
    pthread_barrierattr_t across_processes;
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->turn, &across_processes, BUILDS);

    reopen_bus(NULL, (idem_bus_options){ 0 }); /* makes the table */
    const char *const name_space = test_bus_options((idem_bus_options){ 0 }).name_space;
    const pid_t earlier = test_spawn((const char *[]){ EARLIER, path, name_space, NULL }, NULL);
    const pid_t later = test_spawn((const char *[]){ LATER, path, name_space, NULL }, NULL);
    CHECK(test_wait(earlier) == 0 && test_wait(later) == 0);
    test_folder_remove(&folder);
    idem_bus_close(bus);

    int won[BUILDS] = { 0 };
    for (int key = 0; key < KEYS; key++) {
        cr_assert_eq(shared->runs[key], 1, "key %d ran %d times", key, shared->runs[key]);
        EXPECT_STATUS(IDEM_OK, shared->retried[1][key].status);
        const int winner = shared->retried[1][key].build;
        won[winner]++;
        CHECK(shared->first[winner][key].status == IDEM_OK);
        CHECK(shared->first[winner][key].build == winner);
        const idem_status loser = shared->first[!winner][key].status;
        CHECK(loser == IDEM_OK || loser == IDEM_ERR_IN_PROGRESS);
        EXPECT_STATUS(winner == 0 ? IDEM_OK : IDEM_ERR_IN_PROGRESS, shared->retried[0][key].status);
    }
    cr_log_info("the earlier build ran %d keys, and the later %d", won[0], won[1]);
    CHECK(won[0] >= KEYS_ALONE && won[1] >= KEYS_ALONE);
}
