#include "output.h"

#include "base/diagnostics.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_BYTES = 128 << 10 };

typedef struct output {
    const char *path;
    const char *draft;
    FILE *stream;
} output;

static LIST(output) outputs;

static void remove_drafts(void)
{
    LIST_FOREACH (const output, each, outputs)
        unlink(each->draft);
}

static void make_folders(const char *path)
{
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *const folder = copy_text(path, (size_t)(slash - path));
        if (mkdir(folder, 0777) != 0 && errno != EEXIST)
            fail("cannot make the folder %s: %s", folder, strerror(errno));
    }
}

static _Noreturn void fail_to_write(const char *path)
{
    fail("cannot write %s: %s", path, strerror(errno));
}

FILE *open_output(const char *path)
{
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
        fail("cannot write %s: it is not a regular file", path);
    make_folders(path);

    output *const added =
        NEW(output, .path = path, .draft = format("%s.%ld.tmp", path, (long)getpid()));
    added->stream = fopen(added->draft, "w");
    if (!added->stream)
        fail_to_write(path);
    setvbuf(added->stream, allocate(BUFFER_BYTES), _IOFBF, BUFFER_BYTES);
    if (outputs.count == 0)
        atexit(remove_drafts);
    LIST_APPEND(outputs, added);
    return added->stream;
}

void commit_outputs(void)
{
    LIST_FOREACH (const output, each, outputs)
        if (ferror(each->stream) || fclose(each->stream) != 0)
            fail_to_write(each->path);
    LIST_FOREACH (const output, each, outputs)
        if (rename(each->draft, each->path) != 0)
            fail_to_write(each->path);
}
