/* The results and commands that the codec's and the shapes' benchmarks work on. */
#pragma once

#include "../../codec/describe.h"

typedef struct {
    int64_t amount;
    char id[24];
    const char *status;
} receipt;
DESCRIBE(receipt)

typedef struct {
    int64_t cents;
    const char *description;
    uint32_t quantity;
    char sku[16];
} line_item;

typedef struct {
    uint64_t id;
    size_t line_count;
    IDEM_COUNT(line_count) const line_item *lines;
} invoice;
DESCRIBE(invoice)

typedef struct {
    size_t count;
    IDEM_COUNT(count) const int64_t *values;
} series;
DESCRIBE(series)

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *key;
    uint64_t account;
    int64_t amount;
    char currency[4];
} charge;
HANDLE(charge, receipt)

#define TEN(X, p) X(p##0) X(p##1) X(p##2) X(p##3) X(p##4) X(p##5) X(p##6) X(p##7) X(p##8) X(p##9)
#define FIFTY(X, p) TEN(X, p##0) TEN(X, p##1) TEN(X, p##2) TEN(X, p##3) TEN(X, p##4)
#define WIDE_FIELDS(X) FIFTY(X, field_a) FIFTY(X, field_b) FIFTY(X, field_c) FIFTY(X, field_d)
#define DECLARE(name) int64_t name;

typedef struct {
    WIDE_FIELDS(DECLARE)
} wide;
DESCRIBE(wide)

#define NARROW_FIELDS(X) TEN(X, field_a0) TEN(X, field_a1)

typedef struct {
    NARROW_FIELDS(DECLARE)
} narrow;
DESCRIBE(narrow)

typedef struct chain {
    IDEM_OPTIONAL const struct chain *next;
    int64_t value;
} chain;
DESCRIBE(chain)

#define COMMAND_OF(type) \
    typedef struct IDEM_COMMAND { \
        IDEM_KEY const char *key; \
        IDEM_OPTIONAL const type *body; \
    } send_##type; \
    HANDLE(send_##type, receipt)

COMMAND_OF(narrow)
COMMAND_OF(wide)
COMMAND_OF(chain)
COMMAND_OF(invoice)
COMMAND_OF(series)

/* Small commands whose result holds `count` line items, or bytes of text. */
typedef struct IDEM_COMMAND {
    IDEM_KEY const char *key;
    size_t count;
} fetch_invoice;
IDEM_HANDLER idem_status give_invoice(idem_call *call, const fetch_invoice *cmd, invoice *result);

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *key;
    size_t count;
} fetch_text;
IDEM_HANDLER idem_status give_text(idem_call *call, const fetch_text *cmd, receipt *result);
