#include "ctl/input.h"

#include "base/buffer.h"
#include "ctl/output.h"

#include <errno.h>

/* JSON may need several bytes for each of a result's. */
enum { FILE_MIB_MAX = 128, STEP = 64 << 10 };

idem_exit idem_ctl_read_file(const idem_ctl_request *request, const char *path, const char *what,
                             idem_bytes *content)
{
    FILE *const file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!file)
        return idem_ctl_complain(IDEM_EXIT_USAGE, "cannot open %s: %s", what, strerror(errno));
    idem_buffer buffer = { .arena = request->memory };
    while (buffer.size <= FILE_MIB_MAX << 20 && !feof(file) && !ferror(file) &&
           idem_buffer_reserve(&buffer, STEP))
        buffer.size += fread(buffer.data + buffer.size, 1, STEP, file);
    const int fault = ferror(file) ? errno : 0;
    if (file != stdin)
        fclose(file);
    const size_t size = buffer.size;
    idem_buffer_append(&buffer, "", 1);
    *content = (idem_bytes){ buffer.data, size };
    if (fault)
        return idem_ctl_complain(IDEM_EXIT_USAGE, "cannot read %s: %s", what, strerror(fault));
    if (size > FILE_MIB_MAX << 20)
        return idem_ctl_complain(IDEM_EXIT_USAGE, "%s is over %d MiB", what, FILE_MIB_MAX);
    return buffer.failed ? idem_ctl_complain(IDEM_EXIT_FAULT, "out of memory") : IDEM_EXIT_OK;
}

idem_exit idem_ctl_read_text(const idem_ctl_request *request, const char *path, const char *what,
                             const char **text)
{
    idem_bytes content = { 0 };
    const idem_exit code = idem_ctl_read_file(request, path, what, &content);
    *text = (const char *)content.data;
    if (code == IDEM_EXIT_OK && *text && strlen(*text) != content.size)
        return idem_ctl_complain(IDEM_EXIT_USAGE,
                                 "%s has a NUL byte, as UTF-16 does; save it as UTF-8", what);
    return code;
}

idem_exit idem_ctl_read_lock(const idem_ctl_request *request, const char **text)
{
    *text = NULL;
    return request->lock_file
               ? idem_ctl_read_text(request, request->lock_file, "the lock file", text)
               : IDEM_EXIT_OK;
}
