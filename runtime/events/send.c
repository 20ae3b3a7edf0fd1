/*
 * A producer goes on after a refusal, so a key may have only one message on its way, unless they
 * share a batch, which the broker takes whole or not at all. The list is sent in passes, each of
 * which is either every key's next message, or one batch. A key whose answer is slow to come sits
 * passes out.
 */
#include "events/send.h"

#include "base/arena.h"
#include "base/clock.h"

#include <stdlib.h>

enum {
    /* A batch may need a new connection. It is worth it for this many messages, */
    BATCH_MESSAGES_MIN = 100,
    /* or for this many that would otherwise wait for an earlier one's answer. */
    BATCH_FOLLOWERS_MIN = 2,
    /* A pass looks at this many that are ready, so that a long list takes linear time. */
    WINDOW_MESSAGES = 16 * 1024,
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
    bool held; /* it, or one before it, was still on its way when the last pass ended */
    bool settled;
} list_entry;

typedef struct list_sender {
    idem_transport *transport;
    idem_send_options options;
    idem_arena *memory;
    list_entry **pending; /* in the list's order */
    size_t pending_count;
    size_t window;          /* how many of them the next pass looks at */
    size_t in_flight;       /* all are in the window */
    bool any_suspect;       /* was refused with others, and is ready to be tried again */
    size_t batch_bytes_max; /* lowered while batches are refused */
} list_sender;

typedef struct send_pass {
    bool batched;
    size_t count;
    size_t bytes;
    bool refused_together;
    bool in_doubt;
} send_pass;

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

static void settle(const list_sender *sender, list_entry *entry, idem_fate fate, const char *cause)
{
    const char *const copy = cause ? idem_arena_copy(sender->memory, cause, strlen(cause)) : NULL;
    *entry->receipt = (idem_receipt){ fate, cause && !copy ? "out of memory" : copy };
    entry->settled = true;
}

/* An entry stays pending if another message may have caused its refusal. */
static void collect(list_sender *sender, send_pass *pass, list_entry *entry, int64_t deadline_ms)
{
    idem_error error;
    const idem_status status = idem_delivery_await(entry->delivery, deadline_ms, &error);
    if (status == IDEM_ERR_IN_PROGRESS)
        return;
    const bool batched = pass->batched && !entry->held;
    if (status == IDEM_OK) {
        settle(sender, entry, IDEM_FATE_PUBLISHED, NULL);
    } else if (status != IDEM_ERR_FAILED) {
        pass->in_doubt |= batched;
        settle(sender, entry, IDEM_FATE_UNKNOWN, error.message);
    } else if (idem_delivery_was_refused_with_batch(entry->delivery) &&
               (batched ? pass->count > 1 : ++entry->shared_refusals < SHARED_REFUSALS_MAX)) {
        pass->refused_together |= batched;
    } else {
        sender->batch_bytes_max = SIZE_MAX;
        settle(sender, entry, IDEM_FATE_REFUSED, error.message);
    }
    idem_delivery_free(entry->delivery);
    entry->delivery = NULL;
    sender->in_flight--;
}

static bool may_follow(const list_entry *previous, const send_pass *pass)
{
    if (!previous || !previous->delivery)
        return !previous || previous->receipt->fate == IDEM_FATE_PUBLISHED;
    const idem_status status = idem_delivery_await(previous->delivery, 0, NULL);
    return status == IDEM_OK || (pass->batched && status == IDEM_ERR_IN_PROGRESS);
}

static bool prepare(list_sender *sender, send_pass *pass, list_entry *entry)
{
    if (entry->held || !may_follow(entry->previous, pass))
        return false;
    entry->delivery = idem_delivery_new();
    if (!entry->delivery) {
        settle(sender, entry, IDEM_FATE_REFUSED, "out of memory");
        return false;
    }
    sender->in_flight++;
    pass->count++;
    return true;
}

static void send_each_key(list_sender *sender, send_pass *pass)
{
    for (size_t i = 0; i < sender->window; i++) {
        list_entry *const entry = sender->pending[i];
        if (prepare(sender, pass, entry))
            sender->transport->methods->send(sender->transport, entry->message, entry->delivery);
    }
}

/* As many of the topic's messages as fit. False if the transport has no batch to give. */
static bool send_batch(list_sender *sender, send_pass *pass, const char *topic)
{
    idem_transport *const transport = sender->transport;
    const idem_transport_methods *const methods = transport->methods;
    size_t room =
        methods->begin_batch ? methods->begin_batch(transport, topic, sender->any_suspect) : 0;
    if (room == 0)
        return false;
    room = room < sender->batch_bytes_max ? room : sender->batch_bytes_max;

    pass->batched = true;
    for (size_t i = 0; i < sender->window; i++) {
        list_entry *const entry = sender->pending[i];
        if (entry->held || strcmp(entry->message->topic, topic) != 0)
            continue;
        const size_t size = size_in_batch(entry->message);
        if (pass->count > 0 && pass->bytes + size > room)
            break;
        if (prepare(sender, pass, entry)) {
            methods->add_to_batch(transport, entry->message, entry->delivery);
            pass->bytes += size;
        }
    }
    methods->end_batch(transport, sender->options.cancel);
    return true;
}

/* Wait a little for the pass's answers; or for older ones, if nothing could be sent. */
static void collect_answers(list_sender *sender, send_pass *pass)
{
    int64_t deadline_ms = idem_now_ms() + IDEM_CANCEL_CHECK_MS;
    for (size_t i = 0; i < sender->window; i++) {
        list_entry *const entry = sender->pending[i];
        const bool awaited = !entry->held || pass->count == 0;
        if (entry->delivery)
            collect(sender, pass, entry, awaited ? deadline_ms : 0);
        if (entry->delivery && awaited)
            deadline_ms = 0;
    }
}

/* Drop the settled entries, and move those that are kept up to the rest of the list. */
static void move_window(list_sender *sender)
{
    size_t seen = 0;
    size_t kept = 0;
    for (size_t ready = 0, in_flight = 0;
         seen < sender->pending_count && (ready < WINDOW_MESSAGES || in_flight < sender->in_flight);
         seen++) {
        list_entry *const entry = sender->pending[seen];
        const list_entry *const previous = entry->previous;
        if (previous && previous->settled && previous->receipt->fate != IDEM_FATE_PUBLISHED)
            entry->settled = true;
        entry->held = entry->delivery || (previous && previous->held);
        if (entry->settled)
            continue;
        sender->pending[kept++] = entry;
        ready += !entry->held;
        in_flight += entry->delivery != NULL;
    }
    sender->pending =
        memmove(sender->pending + seen - kept, sender->pending, kept * sizeof(list_entry *));
    sender->pending_count -= seen - kept;
    sender->window = kept;
}

/* The topic whose messages should go next as a batch, or NULL. */
static const char *choose_batch(list_sender *sender, bool first_pass)
{
    const char *topic = NULL;
    size_t ready = 0;
    size_t followers = 0;
    sender->any_suspect = false;
    for (size_t i = 0; i < sender->window; i++) {
        const list_entry *const entry = sender->pending[i];
        if (entry->held)
            continue;
        topic = topic ? topic : entry->message->topic;
        /* A batch waits for all its answers, so first see which topics give any. */
        if (first_pass && strcmp(entry->message->topic, topic) != 0)
            return NULL;
        ready++;
        followers += entry->previous && !entry->previous->settled;
        sender->any_suspect |= entry->shared_refusals > 0;
    }
    return sender->any_suspect || ready >= BATCH_MESSAGES_MIN || followers >= BATCH_FOLLOWERS_MIN
               ? topic
               : NULL;
}

static void abandon_pending(const list_sender *sender)
{
    for (size_t i = 0; i < sender->window; i++) {
        list_entry *const entry = sender->pending[i];
        if (entry->delivery)
            settle(sender, entry, IDEM_FATE_UNKNOWN, "the broker had not answered yet");
        idem_delivery_free(entry->delivery);
    }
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

    list_sender sender = {
        .transport = transport,
        .options = options,
        .memory = memory,
        .pending = pending,
        .pending_count = count,
        .batch_bytes_max = SIZE_MAX,
    };
    move_window(&sender);
    const char *topic = choose_batch(&sender, true);
    while (sender.pending_count > 0 && !idem_cancel_is_due(options.cancel)) {
        send_pass pass = { 0 };
        if (!topic || !send_batch(&sender, &pass, topic))
            send_each_key(&sender, &pass);
        collect_answers(&sender, &pass);
        move_window(&sender);
        if (pass.refused_together)
            sender.batch_bytes_max = pass.bytes / 2;
        /* A partition that is down should time out once for all its keys, not for each batch. */
        topic = pass.in_doubt ? NULL : choose_batch(&sender, false);
    }
    abandon_pending(&sender);
    return receipts;
}
