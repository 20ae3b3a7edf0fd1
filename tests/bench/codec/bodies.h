/* A command with a member for each shape of body that json_bench.c binds. */
#pragma once

#include <idem/idem.h>

typedef enum { EUR = 1, USD } currency;

typedef struct {
    const char *sku;
    int64_t cents;
    currency currency;
} item;

typedef struct {
    char note[40];
    IDEM_DEFAULT(1) int32_t quantity;
} slot;

typedef struct tree {
    int kind;
    IDEM_TAG(kind) union {
        IDEM_CASE(1) IDEM_OPTIONAL const struct tree *branch;
        IDEM_CASE(2) struct {
            IDEM_COUNT(leaf_count) const int32_t *leaves;
            size_t leaf_count;
        };
    };
} tree;

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *request_id;
    IDEM_TEXT const char *text;
    IDEM_COUNT(photo_size) const void *photo;
    size_t photo_size;
    IDEM_COUNT(item_count) const item *items;
    size_t item_count;
    IDEM_COUNT(slot_count) const slot *slots;
    size_t slot_count;
    IDEM_COUNT(integer_count) const uint64_t *integers;
    size_t integer_count;
    IDEM_COUNT(real_count) const double *reals;
    size_t real_count;
    tree tree;
} parcel;

IDEM_HANDLER static inline idem_status take_parcel(idem_call *call, const parcel *cmd)
{
    (void)call, (void)cmd;
    return IDEM_OK;
}
