#pragma once
#include <idem/idem.h>

#include "order.pb-c.h"
#include "vendor.h"

#include <sys/inotify.h>
#include <sys/uio.h>

struct msgpack_packer;
struct msgpack_object;
int pack_order(struct msgpack_packer *packer, const Order *order);
int unpack_order(const struct msgpack_object *object, Order *order, idem_arena *arena);

IDEM_FOREIGN_FIELD(struct iovec, iov_base, IDEM_COUNT(iov_len));
IDEM_FOREIGN_FIELD(struct inotify_event, name, IDEM_COUNT(len));
IDEM_FOREIGN_FIELD(open_bytes, bytes, IDEM_COUNT(size));
IDEM_FOREIGN_FIELD(open_list, entries, IDEM_COUNT(count));
IDEM_FOREIGN_FIELD(open_list, entries.value, IDEM_OPTIONAL);
IDEM_FOREIGN(Order, IDEM_CODEC(pack_order, unpack_order));
IDEM_FOREIGN(xml_char, IDEM_TEXT);
IDEM_FOREIGN(raw_id, IDEM_BYTES);
IDEM_FOREIGN(lock, IDEM_IGNORE);

typedef struct {
    struct iovec parts[2];
    IDEM_OPTIONAL open_bytes *payee;
    IDEM_OPTIONAL open_list *list;
    IDEM_OPTIONAL struct inotify_event *event;
    IDEM_OPTIONAL const Order *order;
    xml_text note;
    xml_char code[4];
    raw_id raw[2];
    short_guid guid;
    lock *guard;
    char name[16];
    IDEM_TEXT char scratch[16];
} parcel;

typedef struct IDEM_COMMAND {
    IDEM_KEY int id;
    parcel parcel;
} send_parcel;
IDEM_HANDLER idem_status on_send_parcel(idem_call *call, const send_parcel *cmd, parcel *result);

typedef struct IDEM_COMMAND {
    IDEM_KEY struct iovec span;
    IDEM_KEY object_id object;
    IDEM_KEY Order order;
    IDEM_KEY raw_id raw;
    IDEM_SCOPE short_guid tenant;
} by_foreign_keys;
IDEM_HANDLER idem_status on_keys(idem_call *call, const by_foreign_keys *cmd, Order *result);

typedef struct IDEM_COMMAND {
    IDEM_KEY char id[8];
    IDEM_SCOPE IDEM_TEXT char user[8];
    int spoil;
} by_text;
IDEM_HANDLER idem_status on_text(idem_call *call, const by_text *cmd, parcel *result);

/* It holds for what came before it too. */
IDEM_FOREIGN(short_guid, IDEM_BYTES);
