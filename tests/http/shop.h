/* Routes on commands, and what their handlers do for each `item`; see shop.c. */
#pragma once

#include <idem/events.h>
#include <idem/http.h>
#include <idem/recovery.h>

typedef struct IDEM_COMMAND {
    IDEM_SCOPE const char *customer;
    IDEM_KEY char request_id[40];
    int64_t shop;
    const char *item;
    int code;
    IDEM_IGNORE int trace;
} order;

typedef struct {
    int number;
    const char *note;
} receipt;

IDEM_ROUTE("POST /shops/{shop}/orders", status = 201)
IDEM_ROUTE("PUT /quick/{shop}/{item...}", quick)
IDEM_HANDLER idem_status take_order(idem_call *call, const order *cmd, receipt *result);

typedef struct {
    IDEM_SCOPE const char *customer;
    IDEM_KEY const char *request_id;
    const char *item;
} wish;

typedef struct IDEM_COMMAND {
    IDEM_SCOPE uint32_t account;
    IDEM_KEY const char *request_id;
} ping;

IDEM_ROUTE("POST /ping") IDEM_HANDLER idem_status take_ping(idem_call *call, const ping *cmd);

typedef struct IDEM_COMMAND {
    wish wish;
} payout;

IDEM_ROUTE("POST /payouts")
IDEM_HANDLER idem_status pay(idem_call *call, const payout *cmd, receipt *result);
IDEM_RECOVERY idem_status ask_bank(idem_call *call, const payout *cmd, receipt *result);

typedef struct IDEM_COMMAND {
    wish wish;
} reminder;

IDEM_ROUTE("POST /reminders")
IDEM_HANDLER IDEM_RERUN idem_status remind(idem_call *call, const reminder *cmd);

typedef struct IDEM_COMMAND {
    wish wish;
} shipment;

IDEM_ROUTE("POST /shipments")
IDEM_HANDLER IDEM_DURABLE idem_status ship(idem_call *call, const shipment *cmd, receipt *result);

typedef struct IDEM_COMMAND {
    wish wish;
} booking;

typedef struct IDEM_EVENT {
    int number;
} booked;

IDEM_ROUTE("POST /bookings")
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status book(idem_call *call, const booking *cmd,
                                                 receipt *result);

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *request_id;
} debit;

IDEM_ROUTE("POST /debits")
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status take_debit(idem_call *call, const debit *cmd);

IDEM_ROUTE("POST /by-hand", slow)
IDEM_ROUTE("POST /forwarded", forwarded, slow) idem_http_handler by_hand;
