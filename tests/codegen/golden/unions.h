/* Tagged unions, named and anonymous, and a custom codec. */
#pragma once
#include <idem/idem.h>

#include <msgpack.h>

enum method { CARD = 1, DEBIT_CARD, BANK, CASH };

typedef union {
    IDEM_CASE(CARD, DEBIT_CARD) char number[20];
    IDEM_CASE(BANK) const char *iban;
    IDEM_IGNORE void *cached;
} account;

typedef struct opaque opaque;
int pack_opaque(msgpack_packer *packer, opaque *const *value);
int unpack_opaque(const msgpack_object *object, opaque **value, idem_arena *memory);

typedef unsigned char uuid[16];
int pack_uuid(msgpack_packer *packer, const uuid *value);
int unpack_uuid(const msgpack_object *object, uuid *value, idem_arena *memory);

#define LARGE 'L'

typedef struct IDEM_COMMAND pay {
    IDEM_KEY const char *id;
    enum method method;
    IDEM_TAG(method) account from;
    IDEM_TAG(method) IDEM_OPTIONAL account *refund_to;
    char size;
    IDEM_TAG(size) union {
        IDEM_CASE('S') int coins;
        IDEM_CASE(LARGE) struct {
            IDEM_COUNT(note_count) int *notes;
            size_t note_count;
        };
    };
    IDEM_CODEC(pack_opaque, unpack_opaque) opaque *extra;
    IDEM_CODEC(pack_uuid, unpack_uuid) uuid trace;
} pay;

IDEM_HANDLER idem_status on_pay(idem_call *call, const pay *cmd);
