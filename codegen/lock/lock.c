#include "lock/lock.h"

#include "base/text.h"
#include "flags.h"
#include "lock/describe.h"
#include "lock/judge.h"
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *folder_of(const char *path)
{
    return format("%.*s.", (int)(file_name(path) - path), path);
}

/* Until the program exits, so that of two runs at once, the second judges what the first wrote. */
static void take_turn(const char *path)
{
    const int folder = open(folder_of(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        flock(folder, LOCK_EX);
}

/* NULL if there is none. */
static const source_file *read_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        if (errno == ENOENT)
            return NULL;
        fail("cannot read %s: %s", path, strerror(errno));
    }
    if (!S_ISREG(status.st_mode))
        fail("cannot read %s: it is not a regular file", path);
    const size_t size = (size_t)status.st_size;
    char *const text = allocate(size + 1);
    FILE *const stream = fopen(path, "r");
    if (!stream || fread(text, 1, size, stream) != size)
        fail("cannot read %s: %s", path, strerror(errno));
    fclose(stream);
    return NEW(source_file, .path = path, .text = text, .size = size);
}

static bool is_read_only(const char *path)
{
    return access(folder_of(path), W_OK) != 0 && errno != ENOENT;
}

/* A build tool would run again if the file were newer than the start of the run that read it. */
static void date_as_headers(FILE *stream, const model *source)
{
    struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, { 0 } };
    struct stat status;
    LIST_FOREACH (const source_file, file, source->files)
        if (stat(file->path, &status) == 0 && status.st_mtim.tv_sec >= times[1].tv_sec)
            times[1].tv_sec = status.st_mtim.tv_sec;
    if (fflush(stream) == 0)
        futimens(fileno(stream), times);
}

static void note_added_fields(const judge *self)
{
    LIST_FOREACH (const field, each, self->added)
        advise(each->member->place,
               "'%s' is new, and a retry of an earlier command matches only while it is zero; if "
               "it will not be, restore %s and add IDEM_DEFAULT(value)",
               each->path, file_name(self->request->path));
}

/* Returns whether it was written. */
static bool update(const lock_request *request, const plan *from, const source_file *text,
                   bool exists)
{
    const char *const path = exists ? real_path(request->path) : request->path;
    if (request->is_frozen || !path) {
        report((place){ 0 }, "stale-lock", "%s %s", request->path,
               exists ? "is out of date" : "is missing");
        advise((place){ 0 }, "run idem-gen without --locked, and check that file in");
        return false;
    }
    if (is_read_only(path) && request->accepted.count == 0) {
        advise((place){ 0 },
               "%s %s, and its folder is read-only; build once where it can be written, and check "
               "it in",
               request->path, exists ? "lacks some safe changes" : "is missing");
        return false;
    }
    FILE *const out = open_output(path);
    fwrite(text->text, 1, text->size, out);
    date_as_headers(out, from->model);
    return true;
}

bool keep_lock(const lock_request *request, const plan *from)
{
    const source_file now = describe_plan(from);
    take_turn(request->path);
    const source_file *const before = read_file(request->path);
    judge self = { .request = request, .plan = from };

    bool is_current =
        before && before->size == now.size && memcmp(before->text, now.text, now.size) == 0;
    if (before && !is_current) {
        self.old = read_facts(before);
        if (error_count() > 0)
            return true;
        judge_names(&self);
        judge_structs(&self);
        is_current = error_count() == 0 && are_same_facts(self.old, &now);
    }
    check_accepted_used(&self);
    if (is_current || error_count() > 0)
        return before;
    const bool written = update(request, from, &now, before);
    if (error_count() == 0)
        note_added_fields(&self);
    return before || written;
}
