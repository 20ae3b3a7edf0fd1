/* Fields that would be read in part, or too far. Each expected error is named on its line. */
/* clang-format off */
#include <idem/idem.h>

#include <stddef.h>

typedef unsigned char xmlChar;

struct ldap { unsigned long bv_len; char *bv_val; }; /* string-with-length */
struct rpc { struct { unsigned memo_len; char *memo_val; } memo; }; /* string-with-length */
struct varchar { int len; char arr[32]; }; /* string-with-length */
struct growing { char *ptr; size_t room; size_t size; }; /* string-with-length */
struct windows { unsigned cbSecret; char *pbSecret; }; /* string-with-length */
struct nano_bytes { uint16_t size; uint8_t bytes[16]; }; /* array-with-length */
struct nano_list { uint16_t ids_count; int ids[4]; }; /* array-with-length */
struct plural { int entries[4]; double a, b, c; int entry_count; }; /* array-with-length */
struct bare { int amounts[4]; int n; }; /* array-with-length */
struct one_of_many { size_t n_lines; IDEM_OPTIONAL int *lines; }; /* array-with-length */

struct file { char name[32]; size_t size; uint8_t hash[32]; };
struct node { size_t count; IDEM_OPTIONAL struct node *next; };
struct confirmed {
    IDEM_TEXT char *title; size_t title_len;
    IDEM_TEXT char code[4]; size_t code_len;
    IDEM_FIXED int scores[4]; size_t score_count;
    IDEM_OPTIONAL IDEM_FIXED uint8_t *priority;
};

struct hack { int kind; char text[1]; }; /* flexible-array */
struct outer_hack { int id; struct inner_hack { int kind; int values[1]; } last; }; /* flexible-array */
struct just_one { int kind; IDEM_FIXED char flag[1]; };
struct held_by_value { int kind; char flag[1]; };
struct counted_hack { int n; IDEM_COUNT(n) char text[1]; };

struct padded { char a; int b; };
struct pointing { char *text; };

typedef struct IDEM_COMMAND {
    IDEM_KEY int id;
    struct ldap a; struct rpc b; struct varchar c; struct growing d; struct windows e;
    struct nano_bytes f; struct nano_list g; struct plural h; struct bare i; struct one_of_many j;
    struct file k; struct node l; struct confirmed m; struct held_by_value o;
    IDEM_OPTIONAL struct hack *q;
    IDEM_OPTIONAL struct outer_hack *r;
    IDEM_OPTIONAL struct just_one *t;
    IDEM_OPTIONAL struct counted_hack *u;
    struct counted_hack v; /* flexible-array */
    IDEM_COUNT(id) struct counted_hack *w; /* flexible-array */
    IDEM_OPTIONAL const xmlChar *xml; /* pointer-without-count */
    IDEM_OPTIONAL const int8_t *samples; /* pointer-without-count */
    IDEM_OPTIONAL const wchar_t *wide; /* pointer-without-count */
    IDEM_OPTIONAL char **argv; /* pointer-without-count */
    IDEM_BYTES struct padded padded; /* bad-bytes */
    IDEM_BYTES struct pointing pointing; /* bad-bytes */
    IDEM_BYTES long double extended; /* bad-bytes */
    IDEM_TEXT int numbers[2]; /* misplaced-annotation */
    IDEM_TEXT IDEM_COUNT(id) char *both; /* misplaced-annotation */
    IDEM_FIXED int number; /* misplaced-annotation */
    IDEM_TEXT IDEM_IGNORE char either[4]; /* conflicting-annotations */
    char end[1]; /* flexible-array */
} everything;
IDEM_HANDLER idem_status on_everything(idem_call *, const everything *);
