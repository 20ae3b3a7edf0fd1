/* Events and their handlers. Each expected error is named on its line. */
/* clang-format off */
#include <idem/events.h>

typedef struct IDEM_EVENT { int a; } good;
typedef struct { int a; } plain;
#define ON(id) IDEM_EVENT_HANDLER(id, "consumer")

ON("same") idem_status first(idem_call *, const good *);
IDEM_EVENT_HANDLER("same", "other") idem_status second(idem_call *, const idem_message *); /* duplicate-handler-id */
ON("a") ON("b") idem_status twice(idem_call *, const good *); /* repeated-annotation */
ON("") idem_status no_id(idem_call *, const good *); /* bad-name */
ON("two\nlines") idem_status broken_id(idem_call *, const good *); /* bad-name */
IDEM_EVENT_HANDLER("c", "") idem_status no_consumer(idem_call *, const good *); /* bad-name */

ON("d") void no_status(idem_call *, const good *); /* handler-signature */
ON("e") idem_status not_const(idem_call *, good *); /* handler-signature */
ON("f") idem_status with_result(idem_call *, const good *, plain *); /* handler-signature */
ON("g") idem_status on_plain(idem_call *, const plain *); /* not-an-event */
IDEM_HANDLER idem_status as_command(idem_call *, const good *); /* not-a-command */
ON("h") extern int variable; /* misplaced-annotation */

ON("i") IDEM_AT_MOST_ONCE IDEM_IDEMPOTENT idem_status torn(idem_call *, const good *); /* conflicting-annotations */
ON("j") IDEM_RERUN IDEM_AT_MOST_ONCE idem_status opposed(idem_call *, const good *); /* conflicting-annotations */
IDEM_IDEMPOTENT idem_status unmarked(idem_call *, const good *); /* unused-annotation */

typedef struct IDEM_COMMAND { IDEM_KEY int id; } order;
IDEM_HANDLER IDEM_AT_MOST_ONCE idem_status on_order(idem_call *, const order *); /* unused-annotation */
typedef struct IDEM_COMMAND IDEM_EVENT { int a; } both; /* conflicting-annotations */
IDEM_HANDLER idem_status on_both(idem_call *, const both *);

typedef struct IDEM_EVENT { IDEM_KEY int id; } keyed; /* unused-annotation */
typedef struct IDEM_EVENT IDEM_TTL(60) { int a; } timed; /* unused-annotation */
const char *good_idempotency_key(const good *); /* key-function-name */

struct IDEM_EVENT { int a; } nameless; /* unnamed-event */
struct IDEM_EVENT undefined; /* incomplete-type */
typedef struct IDEM_EVENT { int n; IDEM_COUNT(n) int all[]; } open_ended; /* flexible-array */
typedef struct IDEM_EVENT { int *where; } pointing; /* pointer-without-count */
typedef struct IDEM_EVENT IDEM_NAME("good") { int a; } also_good; /* duplicate-name */
struct IDEM_EVENT IDEM_NAME("other") good { int a; }; /* duplicate-name */
extern int timed_publish; /* name-clash */
extern int out_events; /* name-clash */
