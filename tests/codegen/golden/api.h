/* Routes on commands that between them hold every kind of value. tests/openapi serves them. */
/* clang-format off */
#pragma once
#include <idem/http.h>

typedef enum { BY_CARD = 1, BY_BANK, BY_GIRO = BY_BANK, BY_POINTS } method;

struct msgpack_packer;
struct msgpack_object;
int pack_flag(struct msgpack_packer *packer, const int *value);
int unpack_flag(const struct msgpack_object *object, int *value, idem_arena *memory);

typedef struct part {
    IDEM_DEFAULT(1) uint16_t quantity;
    IDEM_OPTIONAL const struct part *spare;
} part;

typedef struct {
    bool gift;
    int64_t cents;
    uint64_t serial;
    int floor : 3;
    IDEM_DEFAULT(0.5) float share;
    double weight;
    IDEM_DEFAULT("web") const char *channel;
    IDEM_NAME("größe") char size;
    char note[200];
    unsigned char digest[6];
    IDEM_COUNT(photo_size) const void *photo;
    uint32_t photo_size;
    int8_t grid[2][2];
    IDEM_COUNT(part_count) const part *parts;
    uint8_t part_count;
    IDEM_OPTIONAL const int32_t *tip;
    IDEM_CODEC(pack_flag, unpack_flag) int flag;
    IDEM_IGNORE int discount;
    int ticket;
    IDEM_TAG(ticket) union {
        IDEM_CASE(0) bool open;
        IDEM_CASE(1, 2) struct {
            bool is_named;
            IDEM_TAG(is_named) union {
                IDEM_CASE(true) const char *holder;
                IDEM_CASE(false) uint8_t seat;
            };
        };
    };
} basket;

typedef struct IDEM_COMMAND {
    struct {
        IDEM_KEY const char *id;
        IDEM_SCOPE const char *customer;
        IDEM_DEFAULT(BY_CARD) method usually;
    } meta;
    uint32_t shop;
    basket basket;
    method method;
    IDEM_TAG(method) union {
        IDEM_CASE(BY_CARD) const char *card;
        IDEM_CASE(BY_BANK) int64_t account;
    } as;
} purchase;

typedef struct {
    basket basket;
    method usually;
} bill;

IDEM_ROUTE("POST /shops/{shop}/purchases", status = 201)
IDEM_HANDLER idem_status buy(idem_call *call, const purchase *cmd, bill *result);

typedef struct IDEM_COMMAND {
    IDEM_SCOPE const char *customer;
    IDEM_KEY unsigned char uuid[16];
    method method;
    bool force;
    const char *reason;
    uint32_t number;
} refund;

IDEM_ROUTE("PUT, DELETE /shops/{number}/purchases", quick)
IDEM_ROUTE("POST /refunds/{method}/{force}/{reason}")
IDEM_HANDLER idem_status pay_back(idem_call *call, const refund *cmd);

/* Not on a command, so not in the document. */
IDEM_ROUTE("POST /notes") idem_http_handler write_note;
