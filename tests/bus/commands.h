/* The commands that the bus's tests dispatch. */
#pragma once
#include <idem/idem.h>

typedef struct {
    uint64_t run; /* which run of any handler made it */
    uint32_t attempt;
    int64_t amount;
    char id[24];
    const char *note;
    IDEM_IGNORE int scratch;
} receipt;

/* What a test wants the handler to do after it has filled the receipt. */
typedef idem_status behaviour(idem_call *call, receipt *result);

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *key;
    int64_t amount;
    const char *note;
    IDEM_IGNORE behaviour *then;
} charge;

typedef struct IDEM_COMMAND IDEM_TTL(60) {
    IDEM_KEY const char *key;
    int64_t amount;
    const char *note;
    IDEM_IGNORE behaviour *then;
} refund;

typedef struct IDEM_COMMAND {
    IDEM_SCOPE const char *tenant;
    IDEM_KEY uint64_t order;
    IDEM_KEY char line[8];
} ship;

typedef struct IDEM_COMMAND {
    const char *header;
    int64_t amount;
} top_up;
const char *top_up_idempotency_key(const top_up *cmd, idem_call *call);

typedef struct IDEM_COMMAND {
    const char *header;
} ping;
const char *ping_idempotency_key(const ping *cmd);

typedef struct IDEM_COMMAND {
    const char *note;
    behaviour *then;
} audit;

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *key;
    IDEM_IGNORE behaviour *then;
} post_entry;

IDEM_HANDLER idem_status on_charge(idem_call *call, const charge *cmd, receipt *result);
IDEM_HANDLER IDEM_RERUN idem_status on_refund(idem_call *call, const refund *cmd, receipt *result);
IDEM_HANDLER idem_status on_ship(idem_call *call, const ship *cmd);
IDEM_HANDLER idem_status on_top_up(idem_call *call, const top_up *cmd, receipt *result);
IDEM_HANDLER idem_status on_ping(idem_call *call, const ping *cmd);
IDEM_HANDLER idem_status on_audit(idem_call *call, const audit *cmd, receipt *result);
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status on_post_entry(idem_call *call, const post_entry *cmd);
