/* Recovery and labels. Each expected error is named on its line. */
/* clang-format off */
#include <idem/events.h>

typedef struct { int id; } outcome;
#define ON(name) idem_status on_##name(idem_call *, const name *)
#define ASK(name) IDEM_RECOVERY idem_status ask_##name(idem_call *, const name *)
#define KEYED(name) typedef struct IDEM_COMMAND { IDEM_KEY int id; } name
#define KEYLESS(name) typedef struct IDEM_COMMAND { int id; } name

KEYLESS(a); IDEM_HANDLER ON(a); ASK(a); /* no-key */
KEYLESS(b); IDEM_HANDLER IDEM_DURABLE ON(b); /* no-key */
KEYED(c); IDEM_HANDLER IDEM_TRANSACTIONAL ON(c); ASK(c); /* conflicting-annotations */
KEYED(d); IDEM_HANDLER IDEM_TRANSACTIONAL IDEM_DURABLE ON(d); /* conflicting-annotations */
KEYED(e); IDEM_HANDLER IDEM_RERUN ON(e); ASK(e); /* conflicting-annotations */
KEYED(f); IDEM_HANDLER IDEM_DURABLE ON(f); ASK(f); /* conflicting-annotations */
KEYED(g); IDEM_HANDLER IDEM_RECOVERY ON(g); /* conflicting-annotations */
KEYED(h); IDEM_HANDLER ON(h); IDEM_RERUN ASK(h); /* conflicting-annotations */

KEYED(i); IDEM_HANDLER ON(i); ASK(i);
IDEM_RECOVERY idem_status again(idem_call *, const i *); /* two-recovery-functions */
IDEM_RECOVERY int no_status(idem_call *, const i *); /* recovery-signature */
KEYED(j); IDEM_HANDLER idem_status on_j(idem_call *, const j *, outcome *); ASK(j); /* recovery-signature */
KEYED(k); /* no-handler */
ASK(k); /* no-handler */
ASK(outcome); /* not-a-command */
IDEM_DURABLE ON(outcome); /* unused-annotation */

typedef struct IDEM_EVENT { int id; } news;
ASK(news); /* not-a-command */
IDEM_EVENT_HANDLER("news", "all") IDEM_DURABLE ON(news); /* misplaced-annotation */
IDEM_ROUTE("POST /a") IDEM_DURABLE void serve(void); /* misplaced-annotation */

typedef struct IDEM_COMMAND { IDEM_KEY int n; IDEM_COUNT(n) int all[]; } open_ended;
IDEM_HANDLER IDEM_DURABLE ON(open_ended); /* flexible-array */

typedef struct IDEM_COMMAND { IDEM_LABEL int id; } unkeyed; IDEM_HANDLER ON(unkeyed); /* no-key */
typedef struct { IDEM_LABEL int id; } in_no_command; /* unused-annotation */
typedef struct IDEM_EVENT { IDEM_LABEL int id; } in_event; /* unused-annotation */
typedef struct { IDEM_LABEL int id; } in_array; /* unreachable-label */
typedef struct { IDEM_LABEL int id; } in_ignored; /* unreachable-label */

typedef struct IDEM_COMMAND {
    IDEM_KEY int id;
    IDEM_LABEL IDEM_IGNORE int hidden; /* conflicting-annotations */
    IDEM_LABEL int numbers[2]; /* bad-label-type */
    IDEM_LABEL outcome whole; /* bad-label-type */
    IDEM_LABEL IDEM_OPTIONAL int *maybe; /* bad-label-type */
    in_array several[2];
    IDEM_IGNORE in_ignored context;
    IDEM_TAG(id) union {
        IDEM_CASE(1) IDEM_LABEL int sometimes; /* unreachable-label */
    };
} labelled; IDEM_HANDLER ON(labelled);

#define FOUR(x) x##0, x##1, x##2, x##3
typedef struct IDEM_COMMAND {
    IDEM_KEY int id;
    IDEM_LABEL int FOUR(a), FOUR(b), FOUR(c), FOUR(d);
    IDEM_LABEL int e; /* too-many-labels */
} crowded; IDEM_HANDLER ON(crowded);
