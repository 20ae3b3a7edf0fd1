/* Every kind of field that can be stored. */
#pragma once
#include <idem/idem.h>

typedef enum colour { RED, GREEN, BLUE } colour;
typedef enum { BELOW = -1, LEVEL, ABOVE } slope;
typedef int64_t cents;
typedef cents money;

typedef struct {
    const char *sku;
    money price;
} line;

struct node {
    int value;
    IDEM_OPTIONAL struct node *next;
};

typedef struct __attribute__((packed)) {
    uint8_t version;
    uint64_t serial;
    struct {
        unsigned ready : 1;
        int : 3;
        signed level : 5;
        bool urgent : 1;
        uint64_t wide : 40;
    } flags;
} wire;

typedef struct {
    bool yes;
    char letter;
    signed char tiny;
    unsigned char byte;
    short small;
    unsigned long big;
    float ratio;
    double precise;
    colour colour;
    slope slope;
    const int fixed;
    volatile int shared;
} scalars;

typedef struct {
    char text[8];
    unsigned char bytes[4];
    int grid[2][3];
    char words[2][6];
    const char *names[2];
    IDEM_OPTIONAL line *slots[2];
    IDEM_COUNT(used) line first[4];
    IDEM_COUNT(used) char raw[4];
    uint8_t used;
} arrays;

typedef struct {
    IDEM_COUNT(line_count) const line *lines;
    size_t line_count;
    IDEM_COUNT(tag_count) const char *const *tags;
    int tag_count;
    IDEM_COUNT(body_size) const char *body;
    IDEM_COUNT(body_size) void *copy;
    uint32_t body_size;
    IDEM_OPTIONAL const money *discount;
    IDEM_OPTIONAL const struct {
        int x;
    } * unnamed;
    struct node list;
} pointers;

typedef struct IDEM_COMMAND store_all {
    IDEM_KEY uint64_t id;
    scalars scalars;
    arrays arrays;
    pointers pointers;
    wire wire;
    IDEM_NAME("old \"name\"?") int renamed;
    IDEM_IGNORE long double spare, other_spare;
    IDEM_IGNORE void (*done)(void *);
} store_all;

IDEM_HANDLER idem_status on_store_all(idem_call *call, const store_all *cmd, pointers *result);
