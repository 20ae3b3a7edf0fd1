/* idem-gen: scan the headers, check what they declare, and emit C. */
#include "base/text.h"
#include "check/check.h"
#include "emit/emit.h"
#include "flags.h"
#include "openapi/openapi.h"
#include "options.h"
#include "output.h"
#include "scan/scan.h"

#include <ctype.h>
#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each readable header once, in the order given. `*.h` may bring in the last run's output. */
static text_list distinct_headers(const options *given)
{
    text_list headers = { 0 };
    table seen = { 0 };
    const char *const own = given->output ? real_path(format("%s.idem.h", given->output)) : NULL;
    if (own)
        table_add(&seen, own, &seen);
    LIST_FOREACH (const char, header, given->headers) {
        struct stat status;
        const char *const path = real_path(header);
        if (!path || stat(path, &status) != 0 || access(path, R_OK) != 0)
            fail("cannot read %s: %s", header, strerror(errno));
        if (!S_ISREG(status.st_mode))
            fail("cannot read %s: it is not a regular file", header);
        if (strpbrk(header, "\"\n"))
            fail("#include cannot name %s; rename it", c_string(header));
        if (!table_add(&seen, path, &seen))
            LIST_APPEND(headers, header);
    }
    if (headers.count == 0)
        fail("%s is the output; give the headers that it comes from", given->headers.items[0]);
    return headers;
}

static flags gather_flags(const options *given, const char *header)
{
    flags gathered = { 0 };
    if (given->database) {
        const compile_command entry = scan_compile_command(given->database, real_path(header));
        add_flags(&gathered, &entry.arguments, entry.folder);
    }
    add_flags(&gathered, &given->compiler_flags, NULL);
    add_own_headers(&gathered);
    return gathered;
}

static unit name_unit(const options *given, const flags *compiler)
{
    char *const prefix = format("%s", file_name(given->output));
    for (char *letter = prefix; *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '_';

    unit names = { .stem = file_name(given->output), .prefix = prefix };
    LIST_FOREACH (const char, header, given->headers) {
        const char *const name = include_name(compiler, header);
        LIST_FOREACH (const char, earlier, names.includes)
            if (equal(earlier, name))
                fail("two headers would both be included as \"%s\"; after '--', give -I with a "
                     "folder above both",
                     name);
        LIST_APPEND(names.includes, name);
    }
    return names;
}

/* Returns its path, or NULL if there is no such file. */
static const char *keep_lock_file(const options *given, const plan *checked)
{
    lock_request request = given->lock;
    const char *const header = given->headers.items[0];
    if (!request.path)
        request.path = format("%.*s%s.idem.lock", (int)(file_name(header) - header), header,
                              file_name(given->output));
    return keep_lock(&request, checked) ? request.path : NULL;
}

/* The map's name, or what it would usually be. */
static const char *api_title(const options *given)
{
    const char *const name = file_name(given->output ? given->output : given->headers.items[0]);
    return given->output ? name : copy_text(name, strcspn(name, "."));
}

static void write_outputs(const options *given, const plan *checked, const unit *names,
                          const char *lock)
{
    text_list targets = { 0 };
    if (given->output) {
        LIST_APPEND(targets, format("%s.idem.c", given->output));
        LIST_APPEND(targets, format("%s.idem.h", given->output));
        emit_source(open_output(targets.items[0]), checked, names);
        emit_header(open_output(targets.items[1]), checked, names);
    }
    if (given->openapi_file) {
        LIST_APPEND(targets, given->openapi_file);
        write_openapi(open_output(given->openapi_file), checked, api_title(given));
    }

    if (given->depfile) {
        text_list inputs = { 0 };
        table seen = { 0 };
        LIST_FOREACH (source_file, file, checked->model->files)
            if (!table_add(&seen, file->path, file))
                LIST_APPEND(inputs, file->path);
        if (given->database)
            LIST_APPEND(inputs, given->database);
        if (lock)
            LIST_APPEND(inputs, lock);
        emit_depfile(open_output(given->depfile), &targets, &inputs);
    }
    commit_outputs();
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    /* A second thread would make malloc() and stdio take locks for the rest of the run. */
    setenv("LIBCLANG_NOTHREADS", "1", 1);
    mallopt(M_TOP_PAD, 16 << 20); /* libclang asks for little at a time */
    options given = read_options(argc, argv);
    given.headers = distinct_headers(&given);
    const flags compiler = gather_flags(&given, given.headers.items[0]);
    const unit names = given.output ? name_unit(&given, &compiler) : (unit){ 0 };

    const model *const source = scan_headers(&given.headers, &compiler.arguments);
    if (!source)
        return EXIT_FAILURE;
    const plan *const checked = check_model(source, names.prefix);
    if (given.openapi && error_count() == 0 && !has_route_on_command(checked))
        fail("--openapi has nothing to describe; put IDEM_ROUTE on a command's IDEM_HANDLER");
    const bool locks = given.output && !given.no_lock && error_count() == 0;
    const char *const lock = locks ? keep_lock_file(&given, checked) : NULL;
    if (error_count() > 0)
        return EXIT_FAILURE;

    write_outputs(&given, checked, &names, lock);
    if (given.openapi && !given.openapi_file)
        write_openapi(stdout, checked, api_title(&given));
    if (given.list == LIST_TEXT)
        emit_list(stdout, checked);
    else if (given.list == LIST_JSON)
        emit_json_list(stdout, checked);
    if (fflush(stdout) != 0)
        fail("cannot write to standard output: %s", strerror(errno));
    return EXIT_SUCCESS;
}
