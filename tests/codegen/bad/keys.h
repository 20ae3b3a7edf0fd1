/* Keys, scopes and key functions. Each expected error is named on its line. */
/* clang-format off */
#include <idem/idem.h>

#define HANDLE(name) IDEM_HANDLER idem_status on_##name(idem_call *, const name *)
#define KEYLESS(name) typedef struct IDEM_COMMAND { int id; } name; HANDLE(name)

typedef struct IDEM_COMMAND { IDEM_KEY int id; } both; HANDLE(both);
const char *both_idempotency_key(const both *); /* two-strategies */

KEYLESS(twice);
const char *twice_idempotency_key(const twice *);
const char *idempotency_key(const twice *); /* two-key-functions */

KEYLESS(a); int a_idempotency_key(const a *); /* key-function-signature */
KEYLESS(b); const char *b_idempotency_key(b *); /* key-function-signature */
KEYLESS(c); const char *c_idempotency_key(c); /* key-function-signature */
KEYLESS(d); const char *d_idempotency_key(idem_call *, const d *); /* key-function-signature */
KEYLESS(e); const char *e_idempotency_key(const void *); /* key-function-signature */
KEYLESS(f); extern const char *(*f_idempotency_key)(const f *); /* key-function-signature */
KEYLESS(g); const char *g_idempotency_key(int); /* key-function-signature */

KEYLESS(h); extern const char *(*shop_idempotency_key)(const h *); /* key-function-signature */
KEYLESS(i); struct i; const char *my_idempotency_key(const struct i *); /* key-function-signature */
KEYLESS(j); int get_idempotency_key(const j *, char *out); /* key-function-signature */

typedef struct { const char *id; } base; const char *base_idempotency_key(const base *);
typedef struct IDEM_COMMAND { struct { base inner; } x; } derived; HANDLE(derived); /* unreachable-key */
typedef struct IDEM_COMMAND { twice inner; } wrapper; HANDLE(wrapper); /* unreachable-key */
typedef struct IDEM_COMMAND { IDEM_IGNORE base a; const base *b; } opted_out; HANDLE(opted_out);

KEYLESS(missed);
const char *missed_idempotent_key(const missed *); /* key-function-name */
const char *missed_idempotancy_key(const missed *); /* key-function-name */
const char *missedIdempotencyKey(const missed *); /* key-function-name */
const char *idempotency_key_of_missed(const missed *); /* key-function-name */
const char *missed_idem_key(const missed *); /* key-function-name */
const char *missed_cache_key(const missed *);
uint64_t missed_idempotence_key(const missed *); /* key-function-name */
const char *any_idempotent_key(const void *); /* key-function-name */
bool missed_idempotency_is_on(const missed *);
struct request; const char *request_idempotency_key(const struct request *);

typedef struct IDEM_COMMAND IDEM_TTL(60) { /* no-key */
    IDEM_SCOPE int user; /* no-key */
} unprotected;
IDEM_RERUN /* no-key */
IDEM_TRANSACTIONAL /* no-key */
HANDLE(unprotected);

typedef struct { IDEM_KEY int id; } in_array; /* unreachable-key */
typedef struct { IDEM_KEY int id; } behind_pointer; /* unreachable-key */
typedef struct { IDEM_SCOPE int id; } in_ignored; /* ignored-key */
typedef struct { IDEM_KEY int id; } in_no_command; /* unused-annotation */

typedef struct IDEM_COMMAND {
    IDEM_KEY int id;
    IDEM_KEY IDEM_IGNORE int hidden; /* ignored-key */
    IDEM_KEY IDEM_SCOPE int two_roles; /* conflicting-annotations */
    IDEM_KEY double ratio; /* bad-key-type */
    IDEM_SCOPE bool flag; /* bad-key-type */
    IDEM_KEY int numbers[2]; /* bad-key-type */
    IDEM_KEY struct { int x, y; } pair; /* bad-key-type */
    IDEM_KEY IDEM_OPTIONAL int *maybe; /* bad-key-type */
    in_array several[2];
    IDEM_IGNORE in_ignored context;
    IDEM_TAG(id) union {
        IDEM_CASE(1) IDEM_KEY int sometimes; /* unreachable-key */
    };
} keys; HANDLE(keys);

typedef struct IDEM_COMMAND { const behind_pointer *meta; } indirect; HANDLE(indirect);
typedef struct IDEM_COMMAND { const both *commands; size_t count; } batch; HANDLE(batch);

#define FOUR(x) x##0, x##1, x##2, x##3
#define SIXTEEN(x) FOUR(x##0), FOUR(x##1), FOUR(x##2), FOUR(x##3)
typedef struct IDEM_COMMAND {
    IDEM_KEY int SIXTEEN(a), SIXTEEN(b), SIXTEEN(c), SIXTEEN(d);
    IDEM_KEY int e; /* too-many-keys */
} crowded; HANDLE(crowded);
