/* Holding a plan against the facts of an earlier one. */
#pragma once

#include "lock/facts.h"
#include "lock/lock.h"

/* How stored values meet a later build. */
typedef enum usage {
    USAGE_RETRY,  /* a command: the same request must give the same fingerprint */
    USAGE_REPLAY, /* a result or an event: every value must decode as itself */
} usage;

typedef struct comparison {
    fact_list old;
    const layout *now;
    usage used_as;
} comparison;

typedef struct judge {
    const lock_request *request;
    const facts *old;
    const plan *plan;

    LIST(comparison) comparisons; /* of structs; it grows as they are made */
    table compared;
    table reported;
    table accepted;   /* the names that have met their break */
    field_list added; /* to commands, with no word on their usual value */
} judge;

/* breaks.c */

typedef struct breach {
    const char *name; /* what --accept takes */
    const char *diagnostic;
    place at;
    const char *problem;
    place fix_at; /* nowhere: the same as `at` */
    const char *fix;
} breach;

/* An error, unless it is accepted. */
void report_breach(judge *self, const breach *found);

/* Run last: an --accept that took nothing is an error, so that none stays in a build file. */
void check_accepted_used(const judge *self);

/* names.c */

/* Commands, events, handlers and routes; this asks for their structs to be compared. */
void judge_names(judge *self);

/* identities.c */

/* Whether the command still finds the records that `old` describes. */
void judge_identity(judge *self, const fact *old, const command *now);

/* types.c */

void judge_structs(judge *self);

/* values.c */

/* Have judge_structs() compare them. */
void compare_later(judge *self, const char *old_id, const layout *now, usage used_as);

/*
 * Whether every value of the type `old` carries over to the field. If not, says in `*fix` what
 * would mend that, where there is something better than to undo the change.
 */
bool carries_over(judge *self, const char *old, const field *now, usage used_as, const char **fix);
