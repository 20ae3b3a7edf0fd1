#include "script.h"

#include <stdio.h>
#include <stdlib.h>

idem_status emit_note(idem_call *call, const char *key, int number)
{
    idem_publish_options options = IDEM_PUBLISH_OPTIONS_INIT;
    options.key = idem_text(strcmp(key, "-") == 0 ? NULL : key);
    return note_emit(call, TOPIC, &(note){ key, number }, &options);
}

/* Returns the closing bracket. */
static const char *nest(idem_call *call, const char *bracket, script_step *then)
{
    const char *end = bracket;
    for (int depth = 1; depth > 0; depth += (*end == '(') - (*end == ')'))
        end++;
    run_on(idem_call_bus(call), NULL,
           idem_format(call, "%.*s", (int)(end - bracket - 1), bracket + 1), then, NULL);
    return end;
}

static idem_status take_step(idem_call *call, const char *step, script_step *then)
{
    if (strchr("[]~", *step)) {
        REQUIRE(database_run_in(call, *step == '['   ? "SAVEPOINT own"
                                      : *step == ']' ? "RELEASE own"
                                                     : "ROLLBACK TO own; RELEASE own"));
        return IDEM_OK;
    }
    if (strcmp(step, "fail") == 0)
        return idem_fail(call, 503, "not now");
    if (strcmp(step, "reject") == 0)
        return idem_reject(call, 402, "no funds");
    if (strcmp(step, "abandon") == 0)
        return idem_abandon(call, 504, "no idea");
    if (strcmp(step, "then") == 0)
        return then(call);
    if (*step == '?') {
        take_step(call, step + 1, then);
        return IDEM_OK;
    }
    const int length = (int)strcspn(step, "0123456789");
    return emit_note(call, idem_format(call, "%.*s", length, step),
                     (int)strtol(step + length, NULL, 10));
}

static idem_status take_steps(idem_call *call, const char *steps, script_step *then)
{
    idem_status status = IDEM_OK;
    while (status == IDEM_OK && *(steps += strspn(steps, " "))) {
        char step[32];
        const int length = snprintf(step, sizeof step, "%.*s", (int)strcspn(steps, " "), steps);
        if (*steps == '(')
            steps = nest(call, steps, then);
        else
            status = take_step(call, step, then);
        steps += length;
    }
    return status;
}

idem_status run_script(idem_call *call, const script *cmd)
{
    return take_steps(call, cmd->steps, cmd->then);
}

idem_status run_plain(idem_call *call, const plain *cmd)
{
    return take_steps(call, cmd->steps, NULL);
}

idem_status copy_note(idem_call *call, const note *event)
{
    return note_emit(call, "copies", event, NULL);
}

idem_status run_on(idem_bus *handle, const char *key, const char *steps, script_step *then,
                   idem_reply *answer)
{
    char uuid[IDEM_UUID_SIZE];
    REQUIRE(idem_uuid_new(uuid) == IDEM_OK);
    idem_reply own = IDEM_REPLY_INIT;
    const idem_status status =
        script_dispatch(handle, &(script){ key ? key : uuid, steps, then }, answer ? answer : &own);
    idem_reply_free(&own);
    return status;
}

joined begin_joined(idem_bus *owner, const char *opening, const char *steps)
{
    joined transaction = { .session = database_open() };
    REQUIRE(database_run_on(transaction.session, opening));
    REQUIRE(database_join(&transaction.handle, owner, transaction.session, NULL) == IDEM_OK);
    idem_reply answer = IDEM_REPLY_INIT;
    if (run_on(transaction.handle, NULL, steps, NULL, &answer) != IDEM_OK)
        test_die(__FILE__, __LINE__, answer.error.message);
    idem_reply_free(&answer);
    return transaction;
}

bool end_joined(joined transaction, const char *ending)
{
    const bool ended = database_run_on(transaction.session, ending);
    idem_bus_close(transaction.handle);
    database_close(transaction.session);
    return ended;
}

idem_outbox_backlog backlog_of(idem_bus *handle)
{
    idem_outbox_backlog backlog;
    idem_error cause;
    if (idem_outbox_count(handle, &backlog, &cause) != IDEM_OK)
        test_die(__FILE__, __LINE__, cause.message);
    return backlog;
}
