/* The annotations that keep a change safe. */
#pragma once
#include <idem/idem.h>

typedef enum { SLOW = 1, FAST } speed;
#define CURRENCY "EUR"

typedef struct {
    IDEM_SCOPE IDEM_COUNT(org_size) const char *org;
    size_t org_size;
    IDEM_DEFAULT(3) unsigned tries : 4;
} sender;

typedef struct IDEM_COMMAND IDEM_NAME("send.2")
    IDEM_FORMERLY(name = "send", key = send_old_key(), without = from.org)
        IDEM_FORMERLY(name = "send", scope = from.org, key = request_id) {
    sender from;
    IDEM_KEY int64_t number;
    const char *request_id;
    IDEM_DEFAULT(FAST) speed speed;
    IDEM_DEFAULT(-0.5) double rate;
    IDEM_DEFAULT(true) bool notify;
    IDEM_DEFAULT(CURRENCY) char currency[4];
    IDEM_DEFAULT("a \"b\"\n") const char *note;
} send;
const char *send_old_key(const send *);
IDEM_HANDLER idem_status on_send(idem_call *, const send *);
