/*
 * A producer goes on after a refusal, so a key may have only one message on its way, unless they
 * share a batch, which the broker takes whole or not at all. The list is sent in rounds, each of
 * which is either every key's next message, or one batch.
 */
#include "events/send.h"

#include "base/arena.h"
#include "base/clock.h"
#include "events/transport.h"

#include <stdlib.h>

enum {
    /* Fewer messages than this are not worth a batch, which may need a new connection. */
    BATCH_MESSAGES_MIN = 16,
    /* While no batch is to be had, a message cannot be tried alone. This is when it gives up. */
    SHARED_REFUSALS_MAX = 10,
    /* More than Kafka's framing takes. */
    MESSAGE_OVERHEAD = 64,
    HEADER_OVERHEAD = 16,
};

typedef struct list_entry {
    const idem_message *message;
    idem_receipt *receipt;
    struct list_entry *previous; /* with its topic and key */
    idem_delivery *delivery;     /* while it is on its way */
    unsigned shared_refusals;
    bool settled;
} list_entry;

typedef struct list_sender {
    idem_transport *transport;
    idem_send_options options;
    idem_arena *memory;
    list_entry **pending; /* in the list's order */
    size_t pending_count;
    size_t batch_bytes_max; /* lowered while batches are refused */
} list_sender;

typedef struct send_round {
    bool batched;
    size_t count;
    size_t bytes;
    bool refused_together;
    bool in_doubt;
} send_round;

static int compare_keys(const idem_message *a, const idem_message *b)
{
    const int topics = a->topic == b->topic ? 0 : strcmp(a->topic, b->topic);
    if (topics != 0)
        return topics;
    if (!a->key.data || !b->key.data)
        return !b->key.data - !a->key.data;
    if (a->key.size != b->key.size)
        return a->key.size < b->key.size ? -1 : 1;
    return memcmp(a->key.data, b->key.data, a->key.size);
}

static int compare_entries(const void *left, const void *right)
{
    const list_entry *const a = *(list_entry *const *)left;
    const list_entry *const b = *(list_entry *const *)right;
    const int keys = compare_keys(a->message, b->message);
    return keys != 0 ? keys : (a > b) - (a < b);
}

static void link_keys(list_entry **entries, size_t count, bool chain_keyless)
{
    qsort(entries, count, sizeof(list_entry *), compare_entries);
    for (size_t i = 1; i < count; i++)
        if ((chain_keyless || entries[i]->message->key.data) &&
            compare_keys(entries[i - 1]->message, entries[i]->message) == 0)
            entries[i]->previous = entries[i - 1];
}

static size_t size_in_batch(const idem_message *message)
{
    size_t size = MESSAGE_OVERHEAD + message->key.size + message->value.size;
    for (size_t i = 0; i < message->header_count; i++)
        size += HEADER_OVERHEAD + strlen(message->headers[i].name) + message->headers[i].value.size;
    return size;
}

static bool is_cancelled(const list_sender *sender)
{
    return sender->options.cancel && *sender->options.cancel;
}

static void settle(const list_sender *sender, list_entry *entry, idem_fate fate, const char *cause)
{
    const char *const copy = cause ? idem_arena_copy(sender->memory, cause, strlen(cause)) : NULL;
    *entry->receipt = (idem_receipt){ fate, cause && !copy ? "out of memory" : copy };
    entry->settled = true;
}

/* Wait for an entry's answer. It stays pending if another message may have caused its refusal. */
static void collect(list_sender *sender, send_round *round, list_entry *entry)
{
    idem_error error;
    idem_status status = idem_delivery_await(entry->delivery, 0, &error);
    while (status == IDEM_ERR_IN_PROGRESS && !is_cancelled(sender))
        status = idem_delivery_await(entry->delivery, idem_now_ms() + IDEM_CANCEL_CHECK_MS, &error);

    if (status == IDEM_OK) {
        settle(sender, entry, IDEM_FATE_PUBLISHED, NULL);
    } else if (status != IDEM_ERR_FAILED) {
        round->in_doubt = true;
        settle(sender, entry, IDEM_FATE_UNKNOWN,
               status == IDEM_ERR_IN_PROGRESS ? "the broker had not answered yet" : error.message);
    } else if (idem_delivery_was_refused_with_batch(entry->delivery) &&
               (round->batched ? round->count > 1
                               : ++entry->shared_refusals < SHARED_REFUSALS_MAX)) {
        round->refused_together = true;
    } else {
        sender->batch_bytes_max = SIZE_MAX;
        settle(sender, entry, IDEM_FATE_REFUSED, error.message);
    }
    idem_delivery_free(entry->delivery);
    entry->delivery = NULL;
}

static bool may_follow(const list_entry *previous, const send_round *round)
{
    if (!previous || !previous->delivery)
        return !previous || previous->receipt->fate == IDEM_FATE_PUBLISHED;
    const idem_status status = idem_delivery_await(previous->delivery, 0, NULL);
    return status == IDEM_OK || (round->batched && status == IDEM_ERR_IN_PROGRESS);
}

static bool prepare(const list_sender *sender, const send_round *round, list_entry *entry)
{
    if (!may_follow(entry->previous, round))
        return false;
    entry->delivery = idem_delivery_new();
    if (!entry->delivery)
        settle(sender, entry, IDEM_FATE_REFUSED, "out of memory");
    return entry->delivery != NULL;
}

static void send_each_key(const list_sender *sender, const send_round *round)
{
    for (size_t i = 0; i < sender->pending_count; i++) {
        list_entry *const entry = sender->pending[i];
        if (prepare(sender, round, entry))
            sender->transport->methods->send(sender->transport, entry->message, entry->delivery);
    }
}

/* As many of the first topic's messages as fit. False if the transport has no batch to give. */
static bool send_batch(const list_sender *sender, send_round *round)
{
    idem_transport *const transport = sender->transport;
    const idem_transport_methods *const methods = transport->methods;
    const char *const topic = sender->pending[0]->message->topic;
    size_t room = methods->begin_batch ? methods->begin_batch(transport, topic) : 0;
    if (room == 0)
        return false;
    room = room < sender->batch_bytes_max ? room : sender->batch_bytes_max;

    round->batched = true;
    for (size_t i = 0; i < sender->pending_count; i++) {
        list_entry *const entry = sender->pending[i];
        if (strcmp(entry->message->topic, topic) != 0)
            continue;
        const size_t size = size_in_batch(entry->message);
        if (round->count > 0 && round->bytes + size > room)
            break;
        if (prepare(sender, round, entry)) {
            methods->add_to_batch(transport, entry->message, entry->delivery);
            round->count++;
            round->bytes += size;
        }
    }
    methods->end_batch(transport, sender->options.cancel);
    return true;
}

/* Take the round's answers. Returns whether a batch should come next. */
static bool finish_round(list_sender *sender, send_round *round)
{
    size_t kept = 0;
    bool any_suspect = false;
    for (size_t i = 0; i < sender->pending_count; i++) {
        list_entry *const entry = sender->pending[i];
        const list_entry *const previous = entry->previous;
        if (entry->delivery)
            collect(sender, round, entry);
        if (previous && previous->settled && previous->receipt->fate != IDEM_FATE_PUBLISHED)
            entry->settled = true;
        if (!entry->settled) {
            sender->pending[kept++] = entry;
            any_suspect |= entry->shared_refusals > 0;
        }
    }
    sender->pending_count = kept;
    if (round->batched && round->refused_together)
        sender->batch_bytes_max = round->bytes / 2;
    /* A partition that is down should time out once for all its keys, not once for each batch. */
    if (round->batched && round->in_doubt)
        return false;
    return any_suspect || kept >= (round->batched ? 1 : BATCH_MESSAGES_MIN);
}

const idem_receipt *idem_send(idem_transport *transport, const idem_message *messages, size_t count,
                              idem_send_options options, idem_arena *memory)
{
    /* Each of these is smaller than a message, so no size overflows. */
    idem_receipt *const receipts = idem_arena_take(memory, count * sizeof *receipts);
    list_entry *const entries = idem_arena_take(memory, count * sizeof *entries);
    list_entry **const pending = idem_arena_take(memory, count * sizeof(list_entry *));
    if (!receipts || !entries || !pending)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        receipts[i] = (idem_receipt){ IDEM_FATE_NOT_SENT, NULL };
        entries[i] = (list_entry){ .message = &messages[i], .receipt = &receipts[i] };
        pending[i] = &entries[i];
    }
    link_keys(pending, count, options.chain_keyless);
    for (size_t i = 0; i < count; i++)
        pending[i] = &entries[i];

    list_sender sender = { transport, options, memory, pending, count, SIZE_MAX };
    for (bool batch = false; sender.pending_count > 0 && !is_cancelled(&sender);) {
        send_round round = { 0 };
        if (!batch || !send_batch(&sender, &round))
            send_each_key(&sender, &round);
        batch = finish_round(&sender, &round);
    }
    return receipts;
}
