/* What idemctl reads besides its arguments. */
#pragma once

#include "ctl/ctl.h"

/* A whole file, with a NUL after it; "-" is standard input. `what` is for the complaint. */
idem_exit idem_ctl_read_file(const idem_ctl_request *request, const char *path, const char *what,
                             idem_bytes *content);

/* The same for text, which has no NUL in it. */
idem_exit idem_ctl_read_text(const idem_ctl_request *request, const char *path, const char *what,
                             const char **text);

/* The text of the file that --lock names; NULL without that option. */
idem_exit idem_ctl_read_lock(const idem_ctl_request *request, const char **text);
