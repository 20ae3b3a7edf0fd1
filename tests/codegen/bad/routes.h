/* HTTP routes. Each expected error is named on its line. */
/* clang-format off */
#include <idem/http.h>

IDEM_ROUTE("GET /a") void safe(void); /* safe-method */
IDEM_ROUTE("POST, head /b") void partly_safe(void); /* safe-method */
IDEM_ROUTE("POTS /c") void typo(void); /* bad-route */
IDEM_ROUTE("POST /d/:id") void foreign_syntax(void); /* bad-route */
IDEM_ROUTE("POST /e\0f") void cut_short(void); /* bad-route */
IDEM_ROUTE("POST /g\n") void line_break(void); /* bad-route */

IDEM_ROUTE("/h", optinal) void misspelt(void); /* unknown-route-option */
IDEM_ROUTE("/i", ttl = 60) void inline_ttl(void); /* unknown-route-option */
IDEM_ROUTE("/j", optional = 0) void valued(void); /* unknown-route-option */
IDEM_ROUTE("/k", required, optional) void both(void); /* bad-route-option */
IDEM_ROUTE("/l", keep = "5xx") void unsigned_status(void); /* bad-route-option */
IDEM_ROUTE("/m", keep = +500) void unquoted(void); /* bad-route-option */
IDEM_ROUTE("/n", forwarded) IDEM_RERUN void pointless(void); /* bad-route-option */
IDEM_ROUTE("/o") IDEM_TTL(0) void instant(void); /* bad-ttl */
IDEM_ROUTE("/p") IDEM_TRANSACTIONAL void not_a_command(void); /* unused-annotation */

IDEM_ROUTE("/q/{a}") void first(void);
IDEM_ROUTE("PUT /q/{a}") void other_method(void);
IDEM_ROUTE("PATCH /q/{b}/") void second(void); /* duplicate-route */

IDEM_ROUTE("/r") extern void (*pointer)(void); /* misplaced-annotation */
IDEM_TTL(60) void no_route(void); /* unused-annotation */
