/* Writing and reading the topic "orders" without a consumer. */
#pragma once

#include "events/kafka_fixture.h"
#include "events/send.h"

/* Its value is `number` in decimal, padded to `size`. `key` may be NULL. */
idem_message numbered(int number, const char *key, size_t size);

/* idem_send(), with receipts that last until the next call. */
const idem_receipt *send_list(const idem_message *messages, size_t count);

typedef struct stored {
    int number;
    int partition;
} stored;

/* All that the topic holds, in each partition's order. It lasts until the next call. */
const stored *read_topic(size_t *count);

/* The numbers in one partition, such as "1 2 3 ". */
const char *numbers_in(int partition);
