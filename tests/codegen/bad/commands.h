/* Commands and handlers. Each expected error is named on its line. */
/* clang-format off */
#include <idem/idem.h>

typedef struct { int id; } outcome;
struct later;

typedef struct IDEM_COMMAND { int a; } lonely; /* no-handler */

typedef struct IDEM_COMMAND { int a; } popular;
IDEM_HANDLER idem_status first(idem_call *, const popular *);
IDEM_HANDLER idem_status second(idem_call *, const popular *); /* two-handlers */

#define COMMAND(name) typedef struct IDEM_COMMAND { IDEM_KEY int id; } name
COMMAND(a); IDEM_HANDLER int on_a(idem_call *, const a *); /* handler-signature */
COMMAND(b); IDEM_HANDLER idem_status on_b(idem_call *, b *); /* handler-signature */
COMMAND(c); IDEM_HANDLER idem_status on_c(const c *); /* handler-signature */
COMMAND(d); IDEM_HANDLER idem_status on_d(idem_call *, d); /* handler-signature */
COMMAND(e); IDEM_HANDLER idem_status on_e(idem_call *, const e *, int *); /* handler-signature */
COMMAND(f); IDEM_HANDLER idem_status on_f(idem_call *, const f *, const outcome *); /* handler-signature */
COMMAND(g); IDEM_HANDLER idem_status on_g(idem_call *, const g *, ...); /* handler-signature */
COMMAND(h); IDEM_HANDLER idem_status on_h(idem_call *, const h *, struct later *); /* incomplete-type */
IDEM_HANDLER idem_status no_prototype(); /* handler-signature */
IDEM_HANDLER idem_status on_outcome(idem_call *, const outcome *); /* not-a-command */

struct IDEM_COMMAND { int a; } variable; /* unnamed-command */
struct IDEM_COMMAND undefined; /* incomplete-type */
IDEM_HANDLER idem_status on_undefined(idem_call *, const struct undefined *);

typedef struct IDEM_COMMAND IDEM_NAME("a") { int a; } also_a; /* duplicate-name */
IDEM_HANDLER idem_status on_also_a(idem_call *, const also_a *);
struct IDEM_COMMAND IDEM_NAME("other") b { int a; }; /* duplicate-name */
IDEM_HANDLER idem_status on_struct_b(idem_call *, const struct b *);

COMMAND(order);
IDEM_HANDLER idem_status order_submit(idem_call *, const order *); /* name-clash */
extern int out_map; /* name-clash */

#define TIMED(name, ttl) \
    typedef struct IDEM_COMMAND IDEM_TTL(ttl) { IDEM_KEY int id; } name; \
    IDEM_HANDLER idem_status on_##name(idem_call *, const name *)
TIMED(zero, 0); /* bad-ttl */
TIMED(negative, -1); /* bad-ttl */
TIMED(fraction, 1.5); /* bad-ttl */
TIMED(century, 36525LL * 86400);
TIMED(longer, 36525LL * 86400 + 1); /* bad-ttl */
TIMED(for_ever, UINT64_MAX); /* bad-ttl */
