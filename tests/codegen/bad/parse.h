/* Headers that are not C. Each expected error is named on its line. */
/* clang-format off */
#include <idem/idem.h>

struct a { unknown_t field; }; /* parse-error */
struct b { IDEM_KEYY const char *id; }; /* parse-error */
struct IDEM_COMMAND IDEM_TTL(7 * DAYZ) c { IDEM_KEY int id; }; /* parse-error */
struct IDEM_COMMAND IDEM_TTL(200 * 365 * 86400) d { IDEM_KEY int id; }; /* parse-error */
extern int seconds;
struct IDEM_COMMAND IDEM_TTL(seconds) e { IDEM_KEY int id; }; /* parse-error */
#include "missing.h" /* parse-error */
