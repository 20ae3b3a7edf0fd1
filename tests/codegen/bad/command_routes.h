/* Routes on commands. Each expected error is named on its line. */
/* clang-format off */
#include <idem/http.h>

typedef struct { int number; } receipt;
typedef struct IDEM_COMMAND {
    IDEM_KEY const char *id;
    IDEM_IGNORE int trace;
    IDEM_NAME("store") int shop;
    int shares[2];
    IDEM_COUNT(count) const int *items;
    size_t count;
    int kind;
    IDEM_TAG(kind) union { IDEM_CASE(1) int card; };
} order;

IDEM_ROUTE("POST /a/{shop}")
IDEM_ROUTE("POST /b/{shops}") /* route-parameter */
IDEM_ROUTE("POST /c/{trace}") /* route-parameter */
IDEM_ROUTE("POST /d/{shares}") /* route-parameter */
IDEM_ROUTE("POST /e/{count}") /* route-parameter */
IDEM_ROUTE("POST /f/{kind}") /* route-parameter */
IDEM_ROUTE("POST /g/{card}") /* route-parameter */
IDEM_ROUTE("POST /h/{shop}/{store}") /* route-parameter */
IDEM_ROUTE("POST /i/{id}") /* route-key */
IDEM_ROUTE("POST /j", optional) /* bad-route-option */
IDEM_ROUTE("POST /k", forwarded) /* bad-route-option */
IDEM_ROUTE("POST /l", keep = "+5xx") /* bad-route-option */
IDEM_ROUTE("POST /m", status = 404) /* bad-route-option */
IDEM_ROUTE("POST /n", status = 204) /* bad-route-option */
IDEM_ROUTE("POST /o", status = 200, status = 201) /* bad-route-option */
IDEM_ROUTE("POST /p", slow, quick) /* bad-route-option */
IDEM_ROUTE("POST /q", quick) /* bad-route-option */
IDEM_ROUTE("GET /r") /* safe-method */
IDEM_TTL(60) /* bad-route-option */
IDEM_NAME("orders") /* bad-route-option */
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status place(idem_call *, const order *, receipt *);

typedef struct IDEM_COMMAND { int cents; } keyless;
IDEM_ROUTE("/keyless") IDEM_HANDLER idem_status a(idem_call *, const keyless *); /* route-key */

typedef struct IDEM_COMMAND { int cents; } derived;
const char *derived_idempotency_key(const derived *);
IDEM_ROUTE("/derived") IDEM_HANDLER idem_status b(idem_call *, const derived *); /* route-key */

typedef struct IDEM_COMMAND { IDEM_KEY size_t id; IDEM_COUNT(id) int *items; } numbered;
IDEM_ROUTE("/numbered") IDEM_HANDLER idem_status c(idem_call *, const numbered *); /* route-key */

typedef struct IDEM_COMMAND { IDEM_KEY const char *id; IDEM_KEY const char *part; } pair;
IDEM_ROUTE("/pair/{part}")
IDEM_ROUTE("/pair") IDEM_HANDLER idem_status d(idem_call *, const pair *); /* route-key */

typedef struct IDEM_COMMAND { IDEM_KEY const char *id; IDEM_SCOPE int user; IDEM_SCOPE int team; } shared;
IDEM_ROUTE("/shared/{team}")
IDEM_ROUTE("/shared") IDEM_HANDLER idem_status e(idem_call *, const shared *); /* route-scope */

typedef struct IDEM_COMMAND { IDEM_KEY const char *id; IDEM_SCOPE int n; IDEM_COUNT(n) int *items; } raw;
IDEM_ROUTE("/raw") IDEM_HANDLER idem_status f(idem_call *, const raw *); /* route-scope */
IDEM_ROUTE("/ask") IDEM_RECOVERY idem_status ask(idem_call *, const raw *); /* conflicting-annotations */
typedef struct IDEM_EVENT { int cents; } paid;
IDEM_ROUTE("/paid") IDEM_EVENT_HANDLER("a", "b") idem_status g(idem_call *, const paid *); /* conflicting-annotations */

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *id;
    IDEM_COUNT(size) const unsigned char *blob;
    IDEM_COUNT(size) const long *weights;
    size_t size;
    IDEM_OPTIONAL const receipt *boxed;
} masked;
IDEM_ROUTE("/masked/{blob}") /* route-parameter */
IDEM_ROUTE("/boxed/{boxed}") IDEM_HANDLER idem_status h(idem_call *, const masked *); /* route-parameter */

typedef struct IDEM_COMMAND IDEM_FORMERLY(name = "old", key = old_id, scope = team) {
    IDEM_KEY const char *id;
    IDEM_SCOPE int user;
    const char *old_id;
    int team;
} moved;
IDEM_ROUTE("/moved/{team}/{old_id}")
IDEM_ROUTE("/moved/by-team/{team}") /* route-key */
IDEM_ROUTE("/moved/by-id/{old_id}") IDEM_HANDLER idem_status i(idem_call *, const moved *); /* route-scope */

typedef struct IDEM_COMMAND IDEM_FORMERLY(key = id, without = user) { IDEM_KEY const char *id; IDEM_SCOPE int user; } scoped;
IDEM_ROUTE("/scoped") IDEM_HANDLER idem_status j(idem_call *, const scoped *);

IDEM_ROUTE("/status", status = 201) idem_http_handler by_hand; /* bad-route-option */
IDEM_ROUTE("/slow", slow) void own_router(void); /* bad-route-option */
