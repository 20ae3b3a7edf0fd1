/* A result with a field of most kinds, for its lock file. */
#pragma once
#include <idem/idem.h>

typedef struct IDEM_COMMAND IDEM_NAME("of kinds") {
    IDEM_KEY int key;
} ask_kinds;

typedef enum { ANSWERED = 1, NOTED } ending;

struct msgpack_packer;
struct msgpack_object;
int pack_even(struct msgpack_packer *packer, const int *value);
int unpack_even(const struct msgpack_object *object, int *value, idem_arena *memory);

typedef struct chain {
    IDEM_OPTIONAL const struct chain *next;
    ending endings[2];
} chain;

typedef struct {
    int8_t small;
    int narrow : 3;
    uint64_t wide;
    float rate;
    double limit;
    IDEM_DEFAULT(5) long days;
    IDEM_DEFAULT("m s") const char *unit;
    char code[3];
    unsigned char id[2];
    IDEM_COUNT(size) const void *blob;
    size_t size;
    IDEM_COUNT(count) const uint16_t *list;
    size_t count;
    IDEM_OPTIONAL IDEM_FIXED const char *const *remark;
    IDEM_CODEC(pack_even, unpack_even) int even;
    chain first;
    ending tag;
    IDEM_TAG(tag) union {
        IDEM_CASE(ANSWERED) bool yes;
        IDEM_CASE(NOTED) const char *note;
    } either;
} kinds;

IDEM_HANDLER idem_status give_kinds(idem_call *call, const ask_kinds *cmd, kinds *result);
