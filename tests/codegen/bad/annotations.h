/* Annotations that are lost, misplaced or at odds. Each expected error is named on its line. */
/* clang-format off */
#include <idem/idem.h>

struct old { int id; };
enum kind { ONE };

IDEM_COMMAND struct before_keyword { int id; }; /* dropped-annotation */
typedef struct IDEM_COMMAND old old; /* dropped-annotation */
struct uses_old { struct IDEM_KEY old id; }; /* dropped-annotation */
struct uses_enum { enum IDEM_KEY kind id; }; /* dropped-annotation */
struct declares_nothing { IDEM_KEY; int id; }; /* dropped-annotation */
enum { NOT_AN_ANNOTATION = __COUNTER__ };
static inline void defined_first(void) {}
IDEM_RERUN void defined_first(void); /* dropped-annotation */

IDEM_COMMAND typedef struct { int id; } before_typedef; /* misplaced-annotation */
typedef struct { int id; } after_name IDEM_COMMAND; /* misplaced-annotation */
union IDEM_COMMAND not_a_struct { int id; }; /* misplaced-annotation */
enum IDEM_COMMAND not_a_struct_either { TWO }; /* misplaced-annotation */
enum { THREE IDEM_KEY }; /* misplaced-annotation */
struct IDEM_KEY whole { int id; }; /* misplaced-annotation */
typedef IDEM_KEY const char *key_type; /* misplaced-annotation */
IDEM_KEY extern int variable; /* misplaced-annotation */
void takes(IDEM_KEY int parameter); /* dropped-annotation */
IDEM_TTL(60) void timed(void); /* unused-annotation */
IDEM_HANDLER extern idem_status (*pointer)(void); /* misplaced-annotation */

IDEM_RERUN void not_a_handler(void); /* unused-annotation */
struct IDEM_TTL(60) not_a_command { int id; }; /* unused-annotation */
struct IDEM_NAME("x") nor_this { int id; }; /* unused-annotation */

struct never_stored {
    int n;
    IDEM_RERUN int a; /* misplaced-annotation */
    IDEM_COUNT(n) int b; /* misplaced-annotation */
    IDEM_OPTIONAL int c; /* misplaced-annotation */
    IDEM_OPTIONAL IDEM_COUNT(n) int *d; /* misplaced-annotation */
    IDEM_TAG(n) int e; /* misplaced-annotation */
    IDEM_CASE(1) int f; /* misplaced-annotation */
    IDEM_KEY struct { int g; }; /* misplaced-annotation */
    IDEM_TAG(n) struct { int h; }; /* misplaced-annotation */
    union IDEM_TAG(n) { int x; } i; /* misplaced-annotation */
    IDEM_IGNORE int : 3; /* misplaced-annotation */
    struct IDEM_KEY undeclared *j; /* misplaced-annotation */
    void (*k)(IDEM_KEY int); /* dropped-annotation */
    IDEM_COUNT(nothing) int *l; /* bad-count */
    IDEM_IGNORE IDEM_COUNT(n) int *m; /* conflicting-annotations */
    IDEM_NAME("x") IDEM_NAME("y") int o; /* repeated-annotation */
    IDEM_NAME("") int p; /* bad-name */
    IDEM_ANNOTATE("novelty") int q; /* unknown-annotation */
};
