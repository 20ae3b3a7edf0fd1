/* What idemctl was asked, and the commands that answer. */
#pragma once

#include "base/arena.h"
#include "codec/identity.h"

#include <idem/http.h>
#include <idem/records.h>
#include <idem/store.h>

/* Scripts rely on these numbers. */
typedef enum idem_exit {
    IDEM_EXIT_OK,
    IDEM_EXIT_NO_RECORD,
    IDEM_EXIT_USAGE,
    IDEM_EXIT_FAULT,
    IDEM_EXIT_RUNNING,
    IDEM_EXIT_RISK,
    IDEM_EXIT_FINISHED,
} idem_exit;

typedef struct idem_ctl_request idem_ctl_request;

typedef idem_exit idem_ctl_command(const idem_ctl_request *request, idem_connection *connection);

struct idem_ctl_request {
    idem_ctl_command *command; /* NULL: --help or --version has been answered */
    const char *url;
    uint64_t timeout_ms;
    bool json;
    bool force;
    bool payload;
    const char *keys_file;
    idem_list_options filter;
    idem_address address; /* its name is NULL unless one was given */
    idem_identity identity;

    /* What to resolve with: a result, a response that has a status, or else the rejection. */
    const char *result, *result_file, *lock_file;
    idem_http_response response;
    const char *body_file;
    idem_error rejection;

    idem_arena *memory;
    idem_bus *bus; /* on the same store as the command's connection */
};

/* Fill `request`, whose `memory` is set, or explain what is wrong. */
idem_exit idem_ctl_read_arguments(idem_ctl_request *request, int argc, char **argv);

idem_ctl_command idem_ctl_show;
idem_ctl_command idem_ctl_resolve;
idem_ctl_command idem_ctl_forget;
idem_ctl_command idem_ctl_list;
idem_ctl_command idem_ctl_purge;
idem_ctl_command idem_ctl_check;
idem_ctl_command idem_ctl_outbox;
idem_ctl_command idem_ctl_discard;
