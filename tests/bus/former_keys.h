/* Commands that have gained a scope. */
#pragma once

#include <idem/idem.h>

/* Its tenant was there before, as a plain field. */
typedef struct IDEM_COMMAND IDEM_NAME("wire.2") IDEM_FORMERLY(name = "wire", key = id) {
    IDEM_SCOPE int tenant;
    IDEM_KEY const char *id;
    bool is_lost; /* its first attempt has an unknown outcome */
} wire;

typedef struct {
    IDEM_SCOPE IDEM_COUNT(size) const char *name;
    size_t size;
} customer;

/* Its customer is new, and so is its key. */
typedef struct IDEM_COMMAND IDEM_FORMERLY(key = old_id, without = from.name, without = id) {
    customer from;
    IDEM_KEY int id;
    const char *old_id;
    unsigned count;
    IDEM_COUNT(count) int64_t amounts[];
} basket;

/* Before it had tenants, all of it was the first's. */
typedef struct IDEM_COMMAND IDEM_FORMERLY(key = id) {
    IDEM_SCOPE IDEM_DEFAULT(1) int tenant;
    IDEM_KEY const char *id;
} voucher;

typedef struct {
    int run;
} slip;

IDEM_HANDLER IDEM_DURABLE idem_status send_wire(idem_call *call, const wire *cmd, slip *given);
IDEM_HANDLER idem_status fill_basket(idem_call *call, const basket *cmd, slip *given);
IDEM_HANDLER idem_status issue_voucher(idem_call *call, const voucher *cmd, slip *given);
