/* IDEM_DEFAULT, IDEM_FORMERLY and routes' names. Each expected error is named on its line. */
/* clang-format off */
#include <idem/http.h>

#define HANDLE(name) IDEM_HANDLER idem_status on_##name(idem_call *, const name *)

typedef struct IDEM_COMMAND {
    IDEM_KEY int id;
    IDEM_DEFAULT(256) uint8_t too_large; /* bad-default */
    IDEM_DEFAULT(-1) unsigned negative; /* bad-default */
    IDEM_DEFAULT(8) unsigned bits : 3; /* bad-default */
    IDEM_DEFAULT(1.5) int fraction; /* bad-default */
    IDEM_DEFAULT(1, 2) int two; /* bad-default */
    IDEM_DEFAULT("5") int quoted; /* bad-default */
    IDEM_DEFAULT(5) const char *unquoted; /* bad-default */
    IDEM_DEFAULT("EURO") char currency[4]; /* bad-default */
    IDEM_DEFAULT(1) int several[2]; /* bad-default */
    IDEM_DEFAULT(1) IDEM_OPTIONAL int *maybe; /* bad-default */
    IDEM_DEFAULT(1) int count; /* bad-default */
    IDEM_COUNT(count) int *counted;
    IDEM_DEFAULT(1) IDEM_IGNORE int hidden; /* conflicting-annotations */
} usual; HANDLE(usual);
typedef struct { IDEM_DEFAULT(1) int a; } unstored; /* unused-annotation */

#define WAS(type, ...) \
    typedef struct IDEM_COMMAND IDEM_FORMERLY(__VA_ARGS__) { \
        IDEM_SCOPE int org; IDEM_KEY int id; int other; double ratio; IDEM_IGNORE int hidden; \
    } type; HANDLE(type)
WAS(fine, key = id);
WAS(a, key = missing); /* bad-formerly */
WAS(b, key = hidden); /* bad-formerly */
WAS(c, scope = org); /* bad-formerly */
WAS(d, keys = id); /* bad-formerly */
WAS(e, key = id, without = id); /* bad-formerly */
WAS(f, key = undeclared()); /* bad-formerly */
WAS(g, key = id, name = unquoted); /* bad-formerly */
WAS(h, key = other, scope = org); /* bad-formerly */
WAS(i, key = id, name = "fine"); /* duplicate-name */
WAS(j, key = ratio); /* bad-key-type */
typedef struct IDEM_COMMAND IDEM_FORMERLY(key = id) { int id; } keyless; HANDLE(keyless); /* no-key */
typedef struct IDEM_EVENT IDEM_FORMERLY(key = id) { int id; } news; /* unused-annotation */

IDEM_ROUTE("POST /a/{id}") IDEM_NAME("POST /old") void fewer(void); /* bad-name */
IDEM_ROUTE("POST /b/{id}") IDEM_NAME("POST /old/{other}") void renamed(void); /* bad-name */
IDEM_ROUTE("POST /c") IDEM_NAME("two words") void spaced(void); /* bad-name */
IDEM_ROUTE("POST /d") void first(void);
IDEM_ROUTE("POST /e") IDEM_NAME("POST /d") void second(void); /* duplicate-name */
IDEM_NAME("a") void no_route(void); /* unused-annotation */
