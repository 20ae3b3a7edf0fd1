/* An event, and handlers that do whatever a test says. */
#pragma once

#include <idem/events.h>

typedef struct IDEM_EVENT note {
    const char *key;
    int number;
} note;

typedef idem_status script_step(idem_call *call);

/*
 * `steps` has these, between spaces:
 *
 *   a1       emit note 1 under the key "a"; the key "-" is none
 *   ?a1      the same, whatever comes of it
 *   ( ... )  dispatch those steps as a nested command, whatever comes of it
 *   [ ] ~    set a savepoint, release it, or roll back to it and release it
 *   fail, reject, abandon
 *   then     call `then`, and end unless that gives IDEM_OK
 */
typedef struct IDEM_COMMAND script {
    IDEM_KEY const char *key;
    IDEM_IGNORE const char *steps;
    IDEM_IGNORE script_step *then;
} script;

/* The same, outside any transaction. */
typedef struct IDEM_COMMAND plain {
    IDEM_KEY const char *key;
    IDEM_IGNORE const char *steps;
} plain;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status run_script(idem_call *call, const script *cmd);
IDEM_HANDLER idem_status run_plain(idem_call *call, const plain *cmd);

/* It emits the note again, for the topic "copies". */
IDEM_EVENT_HANDLER("copier.copy", "copier")
IDEM_TRANSACTIONAL idem_status copy_note(idem_call *call, const note *event);
