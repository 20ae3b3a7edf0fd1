/* Fields that cannot be stored as they are. Each expected error is named on its line. */
/* clang-format off */
#include <idem/idem.h>

#include <sys/socket.h>

struct msgpack_packer;
struct msgpack_object;
int pack_int(struct msgpack_packer *, const int *);
int unpack_int(const struct msgpack_object *, int *, idem_arena *);

struct opaque;
struct tail { size_t n; IDEM_COUNT(n) char text[]; };
union either { IDEM_CASE(1) int a; IDEM_CASE(2) float b; };

struct lengths {
    const char *body; /* string-with-length */
    size_t body_len;
    char *data; /* string-with-length */
    size_t size;
    const char *fileName; /* string-with-length */
    int mode;
    unsigned fileNameLength;
    IDEM_OPTIONAL const char *title;
    size_t title_length;
};
struct file { const char *name; size_t size; };

struct counts {
    IDEM_IGNORE size_t hidden;
    double real;
    IDEM_COUNT(hidden) int *a; /* ignored-count */
    IDEM_COUNT(real) int *b; /* bad-count */
    IDEM_COUNT(missing) int *c; /* bad-count */
    IDEM_COUNT(sometimes) int *d; /* bad-count */
    int kind;
    IDEM_TAG(kind) union { IDEM_CASE(1) int sometimes; };
};

struct unions {
    uint8_t kind;
    IDEM_IGNORE int hidden;
    const char *word;
    union either a; /* union-without-tag */
    union { int b; }; /* union-without-tag */
    IDEM_TAG(hidden) union either c; /* ignored-tag */
    IDEM_TAG(word) union either d; /* bad-tag */
    IDEM_TAG(missing) union either e; /* bad-tag */
    IDEM_TAG(kind) union {
        int f; /* member-without-case */
        IDEM_CASE(1, 2) int g;
        IDEM_CASE(2) int h; /* duplicate-case */
        IDEM_CASE(256) int i; /* bad-case */
        IDEM_CASE(-1) int j; /* bad-case */
        IDEM_CASE(3) IDEM_TAG(kind) union either k; /* nested-union */
        IDEM_CASE(4) IDEM_TAG(kind) union { IDEM_CASE(4) int l; }; /* nested-union */
    };
};

typedef struct IDEM_COMMAND {
    IDEM_KEY int id;
    long double a; /* unsupported-type */
    __int128 b; /* unsupported-type */
    _Atomic int c; /* unsupported-type */
    _Complex double d; /* unsupported-type */
    void (*e)(void); /* unsupported-type */
    IDEM_OPTIONAL void *f; /* unsupported-type */
    const int g : 3; /* unsupported-type */
    IDEM_OPTIONAL struct sockaddr *address; /* unsupported-type */
    int *h; /* pointer-without-count */
    void *i; /* pointer-without-count */
    const unsigned char *j; /* pointer-without-count */
    IDEM_COUNT(id) int **k; /* pointer-without-count */
    IDEM_OPTIONAL struct opaque *l; /* incomplete-type */
    IDEM_COUNT(id) struct tail *m; /* flexible-array */
    IDEM_COUNT(id) int marker[0]; /* flexible-array */
    IDEM_NAME("id") int o; /* duplicate-name */
    IDEM_CODEC(pack_int, missing) int p; /* bad-codec */
    IDEM_CODEC(unpack_int, unpack_int) int q; /* bad-codec */
    IDEM_CODEC(pack_int, unpack_int) int r : 3; /* bad-codec */
    struct lengths lengths;
    struct file file;
    struct counts counts;
    struct unions unions;
} everything;
IDEM_HANDLER idem_status on_everything(idem_call *, const everything *, struct tail *); /* flexible-array */

typedef struct IDEM_COMMAND {
    IDEM_KEY int id;
    char data[]; /* flexible-array */
} uncounted;
IDEM_HANDLER idem_status on_uncounted(idem_call *, const uncounted *);

#define D4(x) x[1][1][1][1]
#define D16(x) D4(D4(D4(D4(x))))
#define D64(x) D16(D16(D16(D16(x))))
typedef struct IDEM_COMMAND { IDEM_KEY int id; IDEM_FIXED int D64(D64(x)); } deep; /* too-deep */
IDEM_HANDLER idem_status on_deep(idem_call *, const deep *);
