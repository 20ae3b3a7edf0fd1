/* A result with a field of most kinds, for its lock file. */
#pragma once
#include <idem/idem.h>

typedef struct IDEM_COMMAND IDEM_NAME("of kinds") {
    IDEM_KEY int key;
} ask_kinds;

typedef struct {
    int8_t small;
    float rate;
    char code[3];
    IDEM_COUNT(count) const uint16_t *list;
    size_t count;
    int tag;
    IDEM_TAG(tag) union {
        IDEM_CASE(1) bool yes;
        IDEM_CASE(2) const char *note;
    } either;
} kinds;

IDEM_HANDLER idem_status give_kinds(idem_call *call, const ask_kinds *cmd, kinds *result);
