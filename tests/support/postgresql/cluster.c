#include "support/postgresql/cluster.h"

#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000, POLL_MS = 10 };

/* PostgreSQL refuses to run as root. */
static void leave_root(const test_folder *folder)
{
    if (geteuid() != 0)
        return;
    const struct passwd *nobody = getpwnam("nobody");
    REQUIRE(nobody && chown(folder->path, nobody->pw_uid, nobody->pw_gid) == 0);
    REQUIRE(setgroups(0, NULL) == 0 && setgid(nobody->pw_gid) == 0 && setuid(nobody->pw_uid) == 0);
}

pid_t test_postgresql_spawn(const test_folder *folder, bool durable, const char *argv[])
{
    pid_t child = test_fork();
    if (child > 0)
        return child;
    leave_root(folder);
    prctl(PR_SET_PDEATHSIG, SIGQUIT); /* on which the server takes its children with it */
    REQUIRE(chdir(folder->path) == 0);
    int log = open("log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    REQUIRE(log >= 0 && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0);

    /* A bus refuses `fsync = off`, so the calls are made harmless instead. */
    if (!durable)
        REQUIRE(setenv("LD_PRELOAD", "libeatmydata.so", 1) == 0);

    /* Debian keeps the server's programs off the PATH. */
    const char *const chosen = getenv("TEST_POSTGRESQL_BIN");
    char pattern[256];
    snprintf(pattern, sizeof pattern, "{%s,/usr/sbin}/%s",
             chosen ? chosen : "/usr/lib/postgresql/*/bin", argv[0]);
    glob_t found;
    char **arguments = (char **)argv;
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        arguments[0] = found.gl_pathv[found.gl_pathc - 1];
    execvp(arguments[0], arguments);
    perror(arguments[0]);
    _exit(127);
}

static pid_t spawn(const test_postgresql *cluster, const char *argv[])
{
    return test_postgresql_spawn(&cluster->folder, cluster->durable, argv);
}

void test_postgresql_write(const test_folder *folder, const char *name, const char *text)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s", folder->path, name);
    FILE *const file = fopen(path, "we");
    REQUIRE(file && fputs(text, file) >= 0 && fchmod(fileno(file), 0644) == 0 && fclose(file) == 0);
}

static _Noreturn void die_with_log(const test_postgresql *cluster, const char *what)
{
    char log[96];
    snprintf(log, sizeof log, "%s/log", cluster->folder.path);
    test_wait(test_spawn((const char *[]){ "tail", "-n", "20", log, NULL }, NULL));
    test_die(__FILE__, __LINE__, what);
}

/* False if the server ended: its port was taken, or a killed server's processes still linger. */
static bool launch(test_postgresql *cluster)
{
    char port[8];
    snprintf(port, sizeof port, "%d", cluster->port);
    snprintf(cluster->url, sizeof cluster->url, "postgresql://postgres@127.0.0.1:%s/postgres",
             port);
    cluster->pid = spawn(cluster, (const char *[]){ "postgres", "-D", "data", "-h", "127.0.0.1",
                                                    "-p", port, "-k", "", "-N", "200", "-c",
                                                    "dynamic_shared_memory_type=mmap", NULL });
    char probe[160];
    snprintf(probe, sizeof probe, "%s?connect_timeout=5", cluster->url);
    for (int waited = 0; PQping(probe) != PQPING_OK; waited += POLL_MS) {
        if (waitpid(cluster->pid, NULL, WNOHANG) == cluster->pid)
            return false;
        if (waited > PATIENCE_MS)
            die_with_log(cluster, "PostgreSQL does not answer");
        test_sleep_ms(POLL_MS);
    }
    return true;
}

test_postgresql test_postgresql_start(bool durable)
{
    test_postgresql cluster = { .folder = test_folder_make(), .durable = durable };
    const char *initdb[] = { "initdb", "-D", "data", "-U",   "postgres",    "-A",
                             "trust",  "-N", "-E",   "UTF8", "--no-locale", NULL };
    if (test_wait(spawn(&cluster, initdb)) != 0)
        die_with_log(&cluster, "initdb failed; is PostgreSQL installed?");
    for (int tries = 0; tries < 10; tries++) {
        cluster.port = test_free_port();
        if (launch(&cluster))
            return cluster;
    }
    die_with_log(&cluster, "PostgreSQL does not start");
}

/* The server is stopped first, so that its list of children holds still. */
static void signal_all(const test_postgresql *cluster, int signal_number)
{
    REQUIRE(cluster->pid > 0 && kill(cluster->pid, SIGSTOP) == 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", cluster->pid);
    for (char state = 0; state != 'T' && state != 'Z'; test_sleep_ms(1)) {
        FILE *status = fopen(path, "re");
        REQUIRE(status && fscanf(status, "%*d %*s %c", &state) == 1);
        fclose(status);
    }
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", cluster->pid, cluster->pid);
    FILE *children = fopen(path, "re");
    REQUIRE(children);
    for (pid_t child; fscanf(children, "%d", &child) == 1;)
        kill(child, signal_number);
    fclose(children);
    REQUIRE(kill(cluster->pid, signal_number) == 0);
}

void test_postgresql_freeze(const test_postgresql *cluster, bool frozen)
{
    signal_all(cluster, frozen ? SIGSTOP : SIGCONT);
}

void test_postgresql_kill(test_postgresql *cluster)
{
    signal_all(cluster, SIGKILL);
    test_wait(cluster->pid);
    cluster->pid = 0;
}

void test_postgresql_restart(test_postgresql *cluster)
{
    if (cluster->pid)
        test_postgresql_kill(cluster);
    for (int waited = 0; !launch(cluster); waited += 10 * POLL_MS) {
        if (waited > PATIENCE_MS)
            die_with_log(cluster, "PostgreSQL does not restart");
        test_sleep_ms(10 * POLL_MS);
    }
}

test_postgresql test_postgresql_copy(const test_postgresql *primary)
{
    test_postgresql copy = { .folder = test_folder_make(), .durable = primary->durable };
    if (test_wait(spawn(&copy, (const char *[]){ "pg_basebackup", "-d", primary->url, "-D", "data",
                                                 "-c", "fast", "-N", "--no-manifest", NULL })) != 0)
        die_with_log(&copy, "pg_basebackup failed");
    return copy;
}

void test_postgresql_follow(test_postgresql *standby, int port)
{
    char path[128];
    snprintf(path, sizeof path, "%s/data/postgresql.conf", standby->folder.path);
    FILE *const file = fopen(path, "ae");
    REQUIRE(file);
    fprintf(file,
            "primary_conninfo = 'host=127.0.0.1 port=%d user=postgres'\n"
            "wal_retrieve_retry_interval = 50\n",
            port);
    REQUIRE(fclose(file) == 0);
    test_postgresql_write(&standby->folder, "data/standby.signal", "");
    standby->port = standby->port ? standby->port : test_free_port();
    test_postgresql_restart(standby);
}

void test_postgresql_promote(const test_postgresql *standby)
{
    PGconn *const session = test_postgresql_connect(standby->url);
    test_postgresql_run(session, "SELECT pg_promote(false)");
    AWAIT(test_postgresql_run(session, "SELECT pg_is_in_recovery()::int") == 0);
    PQfinish(session);
}

void test_postgresql_set(const test_postgresql *cluster, const char *setting, const char *value)
{
    PGconn *const session = test_postgresql_connect(cluster->url);
    char sql[256];
    snprintf(sql, sizeof sql, "ALTER SYSTEM SET %s = '%s'", setting, value);
    test_postgresql_run(session, sql);
    test_postgresql_run(session, "SELECT pg_reload_conf()");
    snprintf(sql, sizeof sql, "SELECT (current_setting('%s') = '%s')::int", setting, value);
    AWAIT(test_postgresql_run(session, sql));
    PQfinish(session);
}

/* Unlike a kill, this lets the server give back its shared memory. */
void test_postgresql_stop(test_postgresql *cluster)
{
    if (cluster->pid) {
        REQUIRE(kill(cluster->pid, SIGQUIT) == 0);
        test_wait(cluster->pid);
        cluster->pid = 0;
    }
    test_folder_remove(&cluster->folder);
}

PGconn *test_postgresql_connect(const char *url)
{
    PGconn *connection = PQconnectdb(url);
    if (PQstatus(connection) != CONNECTION_OK)
        test_die(__FILE__, __LINE__, PQerrorMessage(connection));
    return connection;
}

long long test_postgresql_run(PGconn *connection, const char *sql)
{
    PGresult *result = PQexec(connection, sql);
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        test_die(sql, 1, PQerrorMessage(connection));
    long long value = PQntuples(result) > 0 ? strtoll(PQgetvalue(result, 0, 0), NULL, 10) : 0;
    PQclear(result);
    return value;
}
