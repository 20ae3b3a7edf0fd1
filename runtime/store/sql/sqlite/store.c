/* The sqlite: store: its URL, its life cycle and its methods. */
#include "base/ascii.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "store/join.h"
#include "store/sql/sqlite/joined.h"
#include "store/sql/sqlite/outbox.h"
#include "store/sql/sqlite/readers.h"
#include "store/sql/sqlite/records.h"
#include "store/sql/sqlite/transaction.h"
#include "store/sql/sqlite/writer.h"
#include "store/url.h"

#include <idem/sqlite.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

static void execute(idem_connection *base, idem_op *const *ops, size_t count, uint64_t timeout_ms)
{
    idem_sqlite_store *const store = (idem_sqlite_store *)base->store;
    const int64_t deadline_ms = idem_now_ms() + (int64_t)timeout_ms;
    for (size_t done = 0; done < count;) {
        idem_sql_batch open;
        done += idem_sql_take_batch(&open, ops + done, count - done);
        idem_sqlite_read(store, &open, deadline_ms);
        if (open.count > 0)
            idem_sqlite_write(store, &open, deadline_ms);
    }
}

static void forking(idem_store *store, idem_fork_phase phase)
{
    idem_sqlite_forking(store, phase);
    if (phase == IDEM_FORK_CHILD)
        idem_sqlite_writer_forked((idem_sqlite_store *)store);
}

static int read_journal_mode(idem_sqlite_connection *connection, void *mode)
{
    return idem_sqlite_exec(connection, mode, "PRAGMA journal_mode");
}

static idem_finding check_file_system(const char *path)
{
    static const char in_memory[] = "every record is lost when the machine stops; move the "
                                    "database to a disk";
    static const char shared[] = "two machines that use the database corrupt it; move it to a "
                                 "local disk, or use PostgreSQL";
    struct statfs system;
    switch (statfs(path, &system) == 0 ? (uint32_t)system.f_type : 0) {
    case 0x01021994: /* tmpfs. The numbers are written out, as older kernel headers lack some. */
    case 0x858458f6: /* ramfs */
        return (idem_finding){ "file_system", "memory", in_memory };
    case 0x6969:     /* NFS */
    case 0xff534d42: /* CIFS */
    case 0xfe534d42: /* SMB2 */
    case 0x00c36400: /* Ceph */
        return (idem_finding){ "file_system", "network", shared };
    default:
        return (idem_finding){ "file_system", "local", NULL };
    }
}

static idem_status check(idem_connection *base, idem_finding_visitor *visit, void *context,
                         idem_error *error)
{
    idem_sqlite_connection *const connection = (idem_sqlite_connection *)base;
    char mode[32] = "";
    const idem_status status = idem_sqlite_query(base, read_journal_mode, mode, error);
    if (status != IDEM_OK)
        return status;
    const bool relaxed = connection->store->settings.relaxed;
    const int number = sqlite3_libversion_number();
    const bool fixed = number >= 3051003 || (number >= 3050007 && number < 3051000) ||
                       (number >= 3044006 && number < 3045000);
    char version[128];
    snprintf(
        version, sizeof version, "%s%s", sqlite3_libversion(),
        fixed ? ""
              : " (has the WAL-reset bug: set wal_autocheckpoint = 0 on connections of your own)");
    const idem_finding findings[] = {
        { "version", version, NULL },
        { "journal_mode", mode, NULL }, /* a bus sets it to "wal" before it writes */
        { "synchronous", relaxed ? "normal" : "full", relaxed ? IDEM_SQL_RELAXED_RISK : NULL },
        check_file_system(connection->store->path),
    };
    for (size_t i = 0; i < sizeof findings / sizeof *findings; i++)
        visit(context, &findings[i]);
    return IDEM_OK;
}

static void close_store(idem_store *base)
{
    idem_sqlite_store *const store = (idem_sqlite_store *)base;
    idem_sqlite_readers_close(store);
    idem_sqlite_writer_close(store);
    /* These are the connections that a parent's other threads were using. */
    for (idem_sqlite_connection *left = LIST_FIRST(&store->connections), *next; left; left = next) {
        next = LIST_NEXT(left, link);
        idem_sqlite_disconnect(&left->base, true);
    }
    pthread_cond_destroy(&store->changed);
    pthread_cond_destroy(&store->reader_free);
    pthread_mutex_destroy(&store->lock);
    if (store->file >= 0)
        close(store->file);
    if (store->keys_file >= 0)
        close(store->keys_file);
    idem_hashtable_free(&store->keys);
    free(store->path);
    free(store);
}

static const idem_store_methods methods = {
    .size = sizeof methods,
    .execute = execute,
    .close = close_store,
    .connect = idem_sqlite_connect,
    .disconnect = idem_sqlite_disconnect,
    .max_connections = 64, /* transactional callers that can share a commit */
    .forking = forking,
    .begin = idem_sqlite_begin,
    .end = idem_sqlite_end,
    .single_writer = 1,
    .purge = idem_sqlite_purge,
    .list = idem_sqlite_list,
    .list_recoverable = idem_sqlite_list_recoverable,
    .check = check,
    .unpooled = 1,
    .emit = idem_sqlite_emit,
    .read_outbox = idem_sqlite_read_outbox,
    .write_outbox = idem_sqlite_write_outbox,
    .count_outbox = idem_sqlite_count_outbox,
};

static const char *find_path_problem(char **path)
{
    if (strncmp(*path, "//", 2) == 0) {
        *path += 2;
        if (**path != '/' && **path != '\0')
            return "has a host; write sqlite:relative/path or sqlite:/absolute/path";
    }
    if (**path == ' ')
        return "has a space before its path";
    if (!idem_url_decode(*path))
        return "has a bad percent-escape; write % as %25";
    if (**path == '\0' || idem_caseless_equal(*path + (**path == '/'), ":memory:"))
        return "must name a file, which its connections share; for a store in memory, use memory:";
    if (idem_caseless_starts(*path, "file:"))
        return "takes a path, not a file: URI";
    return NULL;
}

static idem_status read_url(idem_sqlite_store *store, char *url,
                            const idem_store_settings *settings, idem_error *error)
{
    char *query = url + strlen("sqlite:");
    char *path = strsep(&query, "?");
    const char *const problem = find_path_problem(&path);
    if (problem)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the sqlite: URL %s", problem);

    /* Connections open later, perhaps in another working directory. */
    char *const folder = *path == '/' ? NULL : getcwd(NULL, 0);
    if (*path != '/' && !folder)
        return idem_error_set(error, IDEM_ERR_STORE, "the working directory cannot be found");
    if (asprintf(&store->path, "%s%s%s", folder ? folder : "", folder ? "/" : "", path) < 0)
        store->path = NULL;
    free(folder);
    return store->path ? idem_sql_settings_read(&store->settings, query, settings, error)
                       : idem_error_no_memory(error);
}

static idem_status set_up(idem_sqlite_store *store, idem_error *error)
{
    if (!sqlite3_threadsafe())
        return idem_error_set(error, IDEM_ERR_STORE, "this SQLite was built without threads");
    if (!idem_sqlite_writer_open(store) || !idem_sqlite_readers_open(store))
        return idem_error_no_memory(error);
    idem_connection *const connection = idem_sqlite_connect(&store->base);
    if (!connection)
        return idem_error_no_memory(error);
    store->creating = !store->settings.inspect;
    idem_status status = idem_sqlite_query(
        connection, store->creating ? idem_sqlite_read_commits : NULL, NULL, error);
    store->creating = false;
    /* Closing any other kind of descriptor would drop this process's locks on the file. */
    store->file = open(store->path, O_PATH | O_CLOEXEC);
    if (status == IDEM_OK && store->file < 0)
        status = idem_error_set(error, IDEM_ERR_STORE, "cannot open the SQLite database (%s): %s",
                                strerror(errno), store->path);
    if (status == IDEM_OK)
        status = idem_sql_refuse_risks(connection, &store->settings, error);
    idem_sqlite_disconnect(connection, false);
    return status;
}

idem_status idem_sqlite_open(idem_store **store, const char *url,
                             const idem_store_settings *settings, idem_error *error)
{
    idem_sqlite_store *const sqlite = malloc(sizeof *sqlite);
    if (!sqlite)
        return idem_error_no_memory(error);
    *sqlite = (idem_sqlite_store){
        .base.methods = &methods, .file = -1, .keys_file = -1, .lock = PTHREAD_MUTEX_INITIALIZER
    };
    idem_cond_init(&sqlite->changed);
    idem_cond_init(&sqlite->reader_free);
    char *const copy = strdup(url);
    idem_status status =
        copy ? read_url(sqlite, copy, settings, error) : idem_error_no_memory(error);
    free(copy);
    if (status == IDEM_OK)
        status = set_up(sqlite, error);
    if (status == IDEM_OK)
        *store = &sqlite->base;
    else
        close_store(&sqlite->base);
    return status;
}

IDEM_DEFINE_STORE_OPEN(sqlite, IDEM_STORE_SQLITE)

sqlite3 *idem_sqlite(idem_call *call)
{
    idem_connection *const base = call ? idem_call_transaction(call) : NULL;
    if (!base || base->store->methods != &methods)
        return NULL;
    const idem_sqlite_connection *const connection = idem_sqlite_transacting(base);
    return connection->use == IDEM_SQLITE_INHERITED ? NULL : connection->db;
}

static idem_status adopt(idem_connection **connection, idem_store *store, void *db,
                         idem_error *error)
{
    if (store->methods != &methods)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the bus is not on a sqlite: store");
    return idem_sqlite_adopt(connection, store, db, error);
}

idem_status idem_sqlite_join(idem_bus **joined, idem_bus *bus, sqlite3 *db, idem_error *error)
{
    return idem_bus_join(joined, bus, adopt, db, error);
}
