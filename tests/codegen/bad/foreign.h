/* Declarations for other people's types. Each expected error is named on its line. */
/* clang-format off */
#include <idem/idem.h>

struct span { char *at; int n, m; };
struct id { unsigned char a[4], b[4]; };
struct handle;
struct msgpack_packer;
struct msgpack_object;
int pack(struct msgpack_packer *, const struct handle *);
int unpack(const struct msgpack_object *, struct handle *, idem_arena *);

typedef struct IDEM_COMMAND {
    IDEM_KEY struct span span; /* bad-key-type */
    struct id id;
} order;
IDEM_HANDLER idem_status on_order(idem_call *, const order *);

IDEM_FOREIGN_FIELD(struct span, at, IDEM_COUNT(n));
IDEM_FOREIGN_FIELD(struct span, at, IDEM_COUNT(n));
IDEM_FOREIGN_FIELD(struct span, at, IDEM_COUNT(m)); /* repeated-annotation */
IDEM_FOREIGN_FIELD(struct span, missing, IDEM_IGNORE); /* bad-foreign */
IDEM_FOREIGN_FIELD(struct span, n.inner, IDEM_IGNORE); /* bad-foreign */
IDEM_FOREIGN_FIELD(struct handle, at, IDEM_IGNORE); /* bad-foreign */
IDEM_FOREIGN_FIELD(struct span, m, IDEM_RERUN); /* misplaced-annotation */
IDEM_FOREIGN_FIELD(struct id, a, IDEM_COUNT(missing)); /* bad-count */
IDEM_FOREIGN(struct span, ); /* bad-foreign */
IDEM_FOREIGN(int, IDEM_BYTES); /* bad-foreign */
IDEM_FOREIGN(order, IDEM_BYTES); /* bad-foreign */
IDEM_FOREIGN(struct span, IDEM_KEY); /* misplaced-annotation */
IDEM_FOREIGN(int64_t, IDEM_TEXT); /* misplaced-annotation */
IDEM_FOREIGN(struct handle *, IDEM_IGNORE);
IDEM_FOREIGN(struct handle *, IDEM_CODEC(pack, unpack)); /* conflicting-annotations */
