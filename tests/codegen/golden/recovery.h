/* Commands that finish themselves, and labels. */
#pragma once
#include <idem/idem.h>

typedef struct {
    IDEM_SCOPE IDEM_LABEL uint32_t tenant : 20;
    IDEM_LABEL IDEM_COUNT(desk_size) const char *desk;
    size_t desk_size;
} origin;

typedef struct {
    int64_t reference;
} transfer;

typedef struct IDEM_COMMAND {
    origin from;
    IDEM_KEY const char *request_id;
    IDEM_LABEL IDEM_NAME("amount") int64_t cents;
    IDEM_LABEL bool urgent : 1;
    const char *iban;
} payout;
IDEM_HANDLER idem_status pay(idem_call *, const payout *, transfer *);
IDEM_RECOVERY idem_status ask_bank(idem_call *, const payout *, transfer *);

typedef struct IDEM_COMMAND {
    IDEM_KEY int number;
} shipment;
IDEM_HANDLER IDEM_DURABLE idem_status ship(idem_call *, const shipment *);
