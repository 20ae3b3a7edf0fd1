/* Structs that between them use every kind of field. */
#pragma once

#include "describe.h"

/* A type that the generator cannot see into. It packs as [whole, cents], or nil when zero. */
typedef struct {
    long whole;
    char cents;
} money;

struct msgpack_packer;
struct msgpack_object;
int money_pack(struct msgpack_packer *packer, const money *value);
int money_unpack(const struct msgpack_object *object, money *value, idem_arena *memory);

/* Any msgpack. It packs `raw` as it is, and refuses NULL. */
typedef struct {
    idem_bytes raw;
} anything;

int anything_pack(struct msgpack_packer *packer, const anything *value);
int anything_unpack(const struct msgpack_object *object, anything *value, idem_arena *memory);

typedef struct {
    IDEM_CODEC(anything_pack, anything_unpack) anything v;
} custom;
DESCRIBE(custom)

typedef struct __attribute__((packed)) {
    IDEM_CODEC(money_pack, money_unpack) money first;
    char odd;
    IDEM_CODEC(money_pack, money_unpack) money second;
} packed_prices;
DESCRIBE(packed_prices)

typedef struct {
    bool flag;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} numbers;
DESCRIBE(numbers)

typedef struct {
    const char *string;
    IDEM_TEXT char text[4];
    char letter;
    unsigned char bytes[3];
    IDEM_COUNT(blob_size) const unsigned char *blob;
    uint8_t blob_size;
} runs;
DESCRIBE(runs)

typedef struct {
    int x;
    int y;
} point;
DESCRIBE(point)

typedef struct {
    int16_t grid[2][2];
    IDEM_COUNT(used) point slots[3];
    int used;
    IDEM_COUNT(n) const char **labels;
    IDEM_COUNT(n) const int *values;
    int8_t n;
} lists;
DESCRIBE(lists)

typedef struct {
    IDEM_OPTIONAL const int *number;
    IDEM_OPTIONAL const point *place;
    IDEM_OPTIONAL IDEM_FIXED const char **note;
} optionals;
DESCRIBE(optionals)

enum { BY_NOTHING, BY_CARD, BY_BANK, BY_GIRO, BY_POINTS };

typedef struct {
    int kind;
    IDEM_TAG(kind) union {
        IDEM_CASE(BY_CARD) const char *card;
        IDEM_CASE(BY_BANK, BY_GIRO) point bank;
        IDEM_CASE(BY_POINTS) uint64_t points;
    } as;
} method;
DESCRIBE(method)

typedef struct {
    uint8_t kind;
    IDEM_TAG(kind) union {
        IDEM_CASE(BY_CARD) const char *card;
        IDEM_CASE(BY_POINTS) uint64_t points;
    };
} inline_method;
DESCRIBE(inline_method)

typedef struct __attribute__((packed)) {
    char odd;
    uint64_t wide;
    const char *string;
    double real;
    int small : 3;
    unsigned : 2;
    unsigned mask : 9;
    bool on : 1;
} squeezed;
DESCRIBE(squeezed)

typedef struct node {
    int value;
    IDEM_OPTIONAL const struct node *left;
    IDEM_OPTIONAL const struct node *right;
} node;
DESCRIBE(node)

typedef struct {
    IDEM_TEXT _Alignas(64) char text[4096];
} page;

typedef struct book {
    IDEM_COUNT(page_count) const page *pages;
    size_t page_count;
    IDEM_COUNT(volume_count) const struct book *volumes;
    size_t volume_count;
} book;
DESCRIBE(book)

typedef struct {
    numbers numbers;
    runs runs;
    lists lists;
    optionals optionals;
    method method;
    inline_method inline_method;
    squeezed squeezed;
    node tree;
    IDEM_CODEC(money_pack, money_unpack) money price;
    IDEM_IGNORE void *context;
} everything;
DESCRIBE(everything)

#define TEN_FIELDS(p) int p##0, p##1, p##2, p##3, p##4, p##5, p##6, p##7, p##8, p##9;

typedef struct {
    TEN_FIELDS(a)
    TEN_FIELDS(b)
    TEN_FIELDS(c) TEN_FIELDS(d) TEN_FIELDS(e) TEN_FIELDS(f) TEN_FIELDS(g) IDEM_TAG(g9) union {
        IDEM_CASE(1) int one;
        IDEM_CASE(2) int two;
    };
} broad;
DESCRIBE(broad)

typedef struct {
    IDEM_COUNT(count) const int64_t *values;
    size_t count;
} series;
DESCRIBE(series)

typedef struct {
    int32_t a[2];
    uint32_t b[2];
    int64_t c[2];
    uint64_t d[2];
} integer_arrays;
DESCRIBE(integer_arrays)

/* A recursive union, and a tag that is itself a union's member. */
typedef struct formula {
    unsigned op : 2;
    IDEM_TAG(op) union {
        IDEM_CASE(1) struct {
            IDEM_COUNT(arity) const struct formula *arguments;
            unsigned char arity;
        };
        IDEM_CASE(2) struct {
            int is_text;
            IDEM_TAG(is_text) union {
                IDEM_CASE(0) long digits;
                IDEM_CASE(1) const char *chars;
            };
        };
    };
} formula;
DESCRIBE(formula)

typedef enum { SLOW = 1, FAST, QUICK = FAST, REVERSE = -1 } speed;

typedef struct {
    char sku[8];
    IDEM_DEFAULT(1) uint16_t quantity;
    IDEM_IGNORE int price;
} line;

/* A command as a route would take it. */
typedef struct IDEM_COMMAND {
    struct {
        IDEM_KEY char request_id[12];
        IDEM_DEFAULT("web") const char *channel;
        IDEM_IGNORE bool is_admin;
    } meta;
    IDEM_SCOPE uint64_t customer;
    int64_t shop;
    IDEM_DEFAULT(SLOW) speed speed;
    speed gear : 3;
    speed by;
    IDEM_TAG(by) union {
        IDEM_CASE(SLOW) int days;
        IDEM_CASE(FAST) const char *courier;
    };
    IDEM_COUNT(line_count) const line *lines;
    size_t line_count;
    unsigned char device[4];
    IDEM_IGNORE int discount;
} order;
HANDLE(order, point)

typedef struct IDEM_COMMAND {
    IDEM_KEY int key;
    size_t count;
    IDEM_COUNT(count) int16_t readings[];
} upload;
HANDLE(upload, point)

typedef struct trail {
    IDEM_OPTIONAL const struct trail *before;
    int mark;
    size_t count;
    IDEM_COUNT(count) int16_t steps[];
} trail;

typedef struct {
    IDEM_OPTIONAL const trail *last;
} journey;
DESCRIBE(journey)

typedef struct {
    speed speed;
} delivery;
DESCRIBE(delivery)
