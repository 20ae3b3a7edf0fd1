/* Running the commands of notes.h. None of it needs Criterion. */
#pragma once

#include "notes.idem.h"
#include "store/sql/database.h"
#include "support/fixture.h"

#define TOPIC "notes"

idem_status emit_note(idem_call *call, const char *key, int number);

/* Dispatch a script. A NULL `key` is a new one, and `answer` may be NULL. */
idem_status run_on(idem_bus *handle, const char *key, const char *steps, script_step *then,
                   idem_reply *answer);

/* A transaction of the application's, which the steps have been dispatched in. */
typedef struct joined {
    database_session *session;
    idem_bus *handle;
} joined;

joined begin_joined(idem_bus *owner, const char *opening, const char *steps);
bool end_joined(joined transaction, const char *ending);

idem_outbox_backlog backlog_of(idem_bus *handle);
