/* Every way to declare a command and its key. */
#pragma once
#include <idem/idem.h>

enum { DAY = 86400 };
#define WEEK (7 * DAY)

typedef struct {
    IDEM_SCOPE IDEM_NAME("org") uint32_t tenant : 20;
    IDEM_KEY IDEM_COUNT(id_size) const unsigned char *id;
    size_t id_size;
} request_meta;

typedef struct {
    request_meta echoed;
} receipt;

struct IDEM_COMMAND IDEM_TTL(WEEK) nested {
    request_meta meta;
    struct {
        IDEM_KEY char step[8];
    };
};
IDEM_HANDLER IDEM_RERUN idem_status on_nested(idem_call *, const struct nested *, receipt *);

typedef struct IDEM_COMMAND IDEM_NAME("orders/é") order_s {
    int number;
} order;
static inline const char *idempotency_key(const order *cmd, idem_call *call)
{
    return idem_format(call, "%d", cmd->number);
}
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status on_order(idem_call *, const order *);

#define COMMAND(name, ttl) \
    typedef struct IDEM_COMMAND IDEM_TTL(ttl) { \
        IDEM_KEY unsigned char id[16]; \
    } name; \
    IDEM_HANDLER idem_status on_##name(idem_call *, const name *)
COMMAND(open_door, 60);
COMMAND(close_door, 2 * 60);

typedef struct IDEM_COMMAND {
    IDEM_KEY int id;
    unsigned count;
    IDEM_COUNT(count) int values[];
} sample;
IDEM_HANDLER idem_status on_sample(idem_call *, const sample *);

typedef struct IDEM_COMMAND {
    void *anything;
    union {
        long double wide;
        int (*function)(void);
    };
} keyless;
IDEM_HANDLER idem_status on_keyless(idem_call *, const keyless *, receipt *);
