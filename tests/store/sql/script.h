/* Commands whose handlers do whatever a test says. */
#pragma once

#include <idem/idem.h>

typedef idem_status script_ending(idem_call *call);

/* Runs `sql`, whatever comes of it, and returns what `then` does, or IDEM_OK without one. */
typedef struct IDEM_COMMAND script {
    IDEM_KEY const char *key;
    IDEM_IGNORE const char *sql;
    IDEM_IGNORE script_ending *then;
} script;

/* The same, outside any transaction. */
typedef struct IDEM_COMMAND plain {
    IDEM_KEY const char *key;
    IDEM_IGNORE script_ending *then;
} plain;

typedef struct {
    int run; /* which of the process's runs this was, from 1 */
} receipt;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status run_script(idem_call *call, const script *cmd,
                                                       receipt *result);
IDEM_HANDLER idem_status handle_plain(idem_call *call, const plain *cmd, receipt *result);
