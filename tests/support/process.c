#include "support/process.h"

#include "base/clock.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void test_die(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: failed: %s (errno: %s)\n", file, line, what, strerror(errno));
    abort();
}

void test_sleep_ms(long ms)
{
    struct timespec left = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

int64_t test_now_ms(void)
{
    return idem_now_ms();
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){ .sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)port),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

int test_listen(int *port)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(fd >= 0);
    REQUIRE(bind(fd, (struct sockaddr *)&address, size) == 0);
    REQUIRE(listen(fd, 128) == 0);
    REQUIRE(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return fd;
}

int test_free_port(void)
{
    int port;
    close(test_listen(&port));
    return port;
}

int test_connect(int port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(fd >= 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

static pid_t fork_now(void)
{
    fflush(NULL);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static bool other_threads_sleep(void)
{
    glob_t threads = { 0 };
    glob("/proc/self/task/*/stat", GLOB_NOSORT, NULL, &threads);
    size_t running = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char line[64] = "";
        const int fd = open(threads.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            continue;
        running += read(fd, line, sizeof line - 1) > 0 && !strstr(line, ") S ");
        close(fd);
    }
    globfree(&threads);
    return running <= 1;
}

void test_await_calm(int looks_max)
{
    for (int looks = 0, calm = 0; looks < looks_max && calm < 3; looks++) {
        usleep(500);
        calm = other_threads_sleep() ? calm + 1 : 0;
    }
}

pid_t test_fork(void)
{
    test_await_calm(25);
    return fork_now();
}

pid_t test_spawn(const char *const argv[], const char *log)
{
    pid_t child = fork_now();
    if (child > 0)
        return child;
    if (log) {
        int fd = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
        REQUIRE(fd >= 0 && dup2(fd, STDOUT_FILENO) >= 0 && dup2(fd, STDERR_FILENO) >= 0);
    }
    execvp(argv[0], (char *const *)argv);
    perror(argv[0]);
    _exit(127);
}

int test_wait(pid_t child)
{
    int status;
    while (waitpid(child, &status, 0) < 0)
        REQUIRE(errno == EINTR);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void test_kill(pid_t child)
{
    REQUIRE(child > 0 && kill(child, SIGKILL) == 0);
    test_wait(child);
}

void *test_shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

void *test_shared_file(const char *path, size_t size)
{
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(memory != MAP_FAILED && close(fd) == 0);
    return memory;
}

test_folder test_folder_make(void)
{
    /* /tmp may be in memory, where a SQLite store is refused. */
    test_folder folder = { "/var/tmp/idem-test-XXXXXX" };
    REQUIRE(mkdtemp(folder.path));
    return folder;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void test_folder_remove(const test_folder *folder)
{
    REQUIRE(nftw(folder->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0);
}
