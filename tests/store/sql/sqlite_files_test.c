/* What can happen to a SQLite database's files, and where they can be. */
#include "fixture.h"

#include <idem/sqlite.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *path;

static void set_up_files(void)
{
    set_up();
    path = text_of("%.*s", (int)(strlen(url) - strlen("sqlite:?")), url + strlen("sqlite:"));
}

TestSuite(files, .init = set_up_files, .fini = tear_down, .timeout = 200);

/* In another process, with the database's path in $1. */
static void shell(const char *script)
{
    int status;
    const char *output =
        test_run((const char *[]){ "sh", "-ec", script, "sh", path, NULL }, &status);
    cr_assert_eq(status, 0, "%s", output);
}

/* Key 1 is done before a backup and key 2 after it; then `script` puts that backup in place. */
static void expect_no_second_run_after(const char *script)
{
    idem_connection *used = open_store(url, false);
    idem_store *store = used->store;
    cr_assert_eq(execute(used, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_GRANTED);
    database_run(text_of("VACUUM INTO '%s.old'", path));
    cr_assert_eq(execute(used, IDEM_OP_COMPLETE, 2), IDEM_VERDICT_GRANTED);
    shell(script);

    idem_connection *const connections[] = { store->methods->connect(store), used };
    for (int i = 0; i < 2; i++) {
        cr_expect_neq(execute(connections[i], IDEM_OP_CLAIM, 2), IDEM_VERDICT_GRANTED);
        cr_expect_neq(begin(connections[i], 2), IDEM_VERDICT_GRANTED);
        cr_expect_eq(execute(connections[i], IDEM_OP_CLAIM, 3), IDEM_VERDICT_NOT_APPLIED);
    }
    SAYS("while the bus was open");
    store->methods->disconnect(connections[0], false);
    test_store_close(used);

    /* The backup is as it was, and serves a bus that is opened on it. */
    cr_expect_eq(database_run("SELECT count(*) FROM idem_records"), 1);
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
}

Test(files, a_backup_that_is_moved_into_place_takes_no_claims)
{
    expect_no_second_run_after("rm $1-wal $1-shm; mv $1.old $1");
}

Test(files, nor_does_one_that_is_copied_over_the_database)
{
    expect_no_second_run_after("rm $1-wal $1-shm; cp $1.old $1");
}

Test(files, nor_one_that_sqlite_itself_restores)
{
    expect_no_second_run_after("sqlite3 $1 \".restore $1.old\"");
}

Test(files, a_database_that_is_made_anew_takes_no_claims_however_much_it_is_used)
{
    idem_connection *unused = open_store(url, false);
    shell("rm $1*");
    idem_connection *newer = open_store(url, false);
    cr_expect_eq(execute(newer, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_GRANTED);
    cr_expect_eq(execute(unused, IDEM_OP_CLAIM, 2), IDEM_VERDICT_NOT_APPLIED);
    SAYS("replaced");
    test_store_close(unused);
    cr_expect_eq(execute(newer, IDEM_OP_CLAIM, 1), IDEM_VERDICT_DONE);
    test_store_close(newer);
}

Test(files, a_restore_is_remembered_when_others_write_on)
{
    open_bus(url, LONG_TIMEOUT_MS);
    database_run(text_of("VACUUM INTO '%s.old'", path));
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    shell("sqlite3 -cmd '.timeout 60000' $1 \".restore $1.old\"");
    EXPECT_STATUS(IDEM_ERR_STORE, run_plain("a", NULL));
    idem_connection *other = open_store(url, false);
    for (unsigned char key = 0; key < 10; key++)
        cr_expect_eq(execute(other, IDEM_OP_COMPLETE, key), IDEM_VERDICT_GRANTED);
    test_store_close(other);
    EXPECT_STATUS(IDEM_ERR_STORE, run_plain("a", NULL));
    cr_expect_eq(runs, 1);
}

Test(files, a_vacuum_or_a_users_own_deletion_is_no_restore)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    database_run("DELETE FROM idem_records; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
    EXPECT_STATUS(IDEM_OK, run_plain("b", NULL));
}

Test(files, an_operator_can_write_to_a_database_that_counts_no_commits)
{
    idem_connection *connection = open_store(url, false);
    cr_assert_eq(execute(connection, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_GRANTED);
    test_store_close(connection);
    database_run("DROP TABLE idem_records_commits");
    connection = open_store(url, true);
    cr_expect_eq(execute(connection, IDEM_OP_FORGET, 1), IDEM_VERDICT_GRANTED);
    test_store_close(connection);
}

Test(files, a_database_in_memory_is_refused_unless_the_url_accepts_that)
{
    test_folder folder = { "/dev/shm/idem-test-XXXXXX" };
    REQUIRE(mkdtemp(folder.path));
    const char *in_memory = text_of("sqlite:%s/a.db", folder.path);
    const char *message = refusal(in_memory, false, IDEM_ERR_STORE);
    CONTAINS(message, "move the database to a disk");
    CONTAINS(message, "durability=relaxed");
    test_store_close(open_store(text_of("%s?durability=relaxed", in_memory), false));
    test_store_close(open_store(text_of("%s?durability=unchecked", in_memory), false));
    cr_expect_str_eq(risks_of(in_memory), "file_system=memory ");
    test_folder_remove(&folder);
}

/* A file system that watches SQLite's locks on the log's index. */
enum { WRITE_LOCK, CHECKPOINT_LOCK };
static sqlite3_vfs *real_vfs;
static const sqlite3_io_methods *real_io;
static int writers, checkpoints, unguarded_checkpoints;

static int watch_lock(sqlite3_file *file, int lock, int count, int flags)
{
    const int code = real_io->xShmLock(file, lock, count, flags);
    if (code == SQLITE_OK && lock == WRITE_LOCK)
        writers += flags & SQLITE_SHM_LOCK ? 1 : -1;
    if (code == SQLITE_OK && lock == CHECKPOINT_LOCK && count == 1) {
        checkpoints += (flags & SQLITE_SHM_LOCK) != 0;
        unguarded_checkpoints += writers == 0;
    }
    return code;
}

static int open_watched(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *out)
{
    static sqlite3_io_methods watched;
    (void)vfs;
    const int code = real_vfs->xOpen(real_vfs, name, file, flags, out);
    if (code == SQLITE_OK && (flags & SQLITE_OPEN_MAIN_DB)) {
        watched = *(real_io = file->pMethods);
        watched.xShmLock = watch_lock;
        file->pMethods = &watched;
    }
    return code;
}

/* The WAL-reset bug needs a commit while a checkpoint is starting. */
Test(files, no_checkpoint_runs_while_a_writer_could_get_in)
{
    static sqlite3_vfs vfs;
    vfs = *(real_vfs = sqlite3_vfs_find(NULL));
    vfs.zName = "watched";
    vfs.xOpen = open_watched;
    REQUIRE(sqlite3_vfs_register(&vfs, true) == SQLITE_OK);

    idem_connection *connection = open_store(text_of("%sdurability=relaxed", url), false);
    for (int round = 0; round < 1000; round++) {
        cr_assert_eq(begin(connection, 1), IDEM_VERDICT_GRANTED);
        cr_assert_eq(end(connection, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_GRANTED);
        cr_assert_eq(execute(connection, IDEM_OP_FORGET, 1), IDEM_VERDICT_GRANTED);
    }
    cr_expect_geq(checkpoints, 3);
    cr_expect_eq(unguarded_checkpoints, 0);
    cr_expect_lt(database_write_mark(), 5 << 20, "the log is used again from its start");
    test_store_close(connection);
}
