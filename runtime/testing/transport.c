/* The memory transport: topics, groups, offsets and rebalances as in Kafka, under one lock. */
#include "events/transport.h"
#include "base/arena.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "events/message.h"

#include <stdlib.h>

enum { PARTITIONS_MAX = 1024 };

typedef struct memory_member memory_member;

/* Where a group is in one partition. */
typedef struct memory_cursor {
    memory_member *owner;
    size_t position;
    size_t committed;
    bool paused;
    bool rewound; /* since its owner took it */
} memory_cursor;

typedef struct memory_subscription {
    STAILQ_ENTRY(memory_subscription) link;
    memory_member *member;
    struct memory_topic *topic;
    struct memory_group *group;
} memory_subscription;

/* A group's state on one topic. */
typedef struct memory_group {
    SLIST_ENTRY(memory_group) link;
    const char *name;
    STAILQ_HEAD(, memory_subscription) subscriptions;
    size_t subscription_count;
    memory_cursor cursors[];
} memory_group;

typedef struct memory_topic {
    SLIST_ENTRY(memory_topic) link;
    const char *name;
    SLIST_HEAD(, memory_group) groups;
    idem_buffer messages; /* pointers, in the order of publishing */
    idem_buffer logs[];   /* the same for each partition */
} memory_topic;

typedef struct memory_transport {
    idem_transport base;
    size_t partitions;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    SLIST_HEAD(, memory_topic) topics;
    idem_arena memory;
} memory_transport;

struct memory_member {
    idem_group_member base;
    idem_membership *membership;
    size_t turn; /* the cursor that is looked at first */
    memory_subscription subscriptions[];
};

static size_t length_of(const idem_buffer *log)
{
    return log->size / sizeof(idem_queued_message *);
}

static idem_queued_message *message_at(const idem_buffer *log, size_t index)
{
    return ((idem_queued_message **)(void *)log->data)[index];
}

static memory_topic *find_topic(memory_transport *self, const char *name, bool create)
{
    memory_topic *topic = SLIST_FIRST(&self->topics);
    while (topic && strcmp(topic->name, name) != 0)
        topic = SLIST_NEXT(topic, link);
    if (topic || !create)
        return topic;
    topic = idem_arena_alloc(&self->memory, sizeof *topic + self->partitions * sizeof(idem_buffer));
    if (!topic || !(topic->name = idem_arena_copy(&self->memory, name, strlen(name))))
        return NULL;
    SLIST_INSERT_HEAD(&self->topics, topic, link);
    return topic;
}

static memory_group *find_group(memory_transport *self, memory_topic *topic, const char *name,
                                bool create)
{
    memory_group *group = SLIST_FIRST(&topic->groups);
    while (group && strcmp(group->name, name) != 0)
        group = SLIST_NEXT(group, link);
    if (group || !create)
        return group;
    group =
        idem_arena_alloc(&self->memory, sizeof *group + self->partitions * sizeof(memory_cursor));
    if (!group || !(group->name = idem_arena_copy(&self->memory, name, strlen(name))))
        return NULL;
    STAILQ_INIT(&group->subscriptions);
    SLIST_INSERT_HEAD(&topic->groups, group, link);
    return group;
}

static memory_transport *lock(idem_transport *transport)
{
    memory_transport *const self = (memory_transport *)transport;
    pthread_mutex_lock(&self->lock);
    return self;
}

static void announce_and_unlock(memory_transport *self)
{
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

/* Publishing */

static uint32_t little_endian(const unsigned char *bytes, size_t count)
{
    uint32_t word = 0;
    while (count-- > 0)
        word = word << 8 | bytes[count];
    return word;
}

/* MurmurHash2 with Kafka's seed and without the sign bit, by which Java's producer partitions. */
static uint32_t hash_key(idem_bytes key)
{
    const uint32_t multiplier = 0x5bd1e995;
    const size_t whole = key.size - key.size % 4;
    uint32_t hash = 0x9747b28c ^ (uint32_t)key.size;
    for (size_t i = 0; i < whole; i += 4) {
        const uint32_t word = little_endian(key.data + i, 4) * multiplier;
        hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
    }
    if (whole < key.size)
        hash = (hash ^ little_endian(key.data + whole, key.size - whole)) * multiplier;
    hash = (hash ^ hash >> 13) * multiplier;
    return (hash ^ hash >> 15) & INT32_MAX;
}

static bool append(memory_transport *self, idem_queued_message *queued)
{
    idem_message *const message = &queued->message;
    memory_topic *const topic = find_topic(self, message->topic, true);
    if (!topic)
        return false;
    const size_t choice = message->key.data ? hash_key(message->key) : length_of(&topic->messages);
    idem_buffer *const log = &topic->logs[choice % self->partitions];

    log->failed = topic->messages.failed = false;
    if (!idem_buffer_reserve(log, sizeof queued) ||
        !idem_buffer_reserve(&topic->messages, sizeof queued))
        return false;
    message->timestamp_ms = idem_wall_clock_ms();
    message->partition = (int32_t)(log - topic->logs);
    message->offset = (int64_t)length_of(log);
    idem_buffer_append(log, &queued, sizeof queued);
    idem_buffer_append(&topic->messages, &queued, sizeof queued);
    return true;
}

static void send_message(idem_transport *transport, const idem_message *message,
                         idem_delivery *delivery)
{
    idem_queued_message *const queued = idem_queued_message_new(message);
    memory_transport *const self = lock(transport);
    const bool kept = queued && append(self, queued);
    announce_and_unlock(self);
    if (!kept)
        free(queued);
    idem_delivery_report(delivery, kept ? IDEM_OK : IDEM_ERR_FAILED, "out of memory");
}

/* Consuming */

static idem_status join(idem_transport *transport, idem_membership *membership,
                        idem_group_member **joined, idem_error *error)
{
    const size_t count = membership->topic_count;
    memory_member *const member = malloc(sizeof *member + count * sizeof(memory_subscription));
    if (!member)
        return idem_error_no_memory(error);
    *member = (memory_member){ .base.transport = transport, .membership = membership };

    memory_transport *const self = lock(transport);
    bool whole = true;
    for (size_t i = 0; i < count && whole; i++) {
        memory_topic *const topic = find_topic(self, membership->topics[i], true);
        memory_group *const group = topic ? find_group(self, topic, membership->group, true) : NULL;
        member->subscriptions[i] =
            (memory_subscription){ .member = member, .topic = topic, .group = group };
        whole = group != NULL;
    }
    for (size_t i = 0; i < count && whole; i++) {
        memory_subscription *const subscription = &member->subscriptions[i];
        STAILQ_INSERT_TAIL(&subscription->group->subscriptions, subscription, link);
        subscription->group->subscription_count++;
    }
    announce_and_unlock(self);
    if (!whole) {
        free(member);
        return idem_error_no_memory(error);
    }
    *joined = &member->base;
    return IDEM_OK;
}

static bool is_entitled(const memory_subscription *subscription, size_t partition)
{
    const memory_subscription *entitled = STAILQ_FIRST(&subscription->group->subscriptions);
    for (size_t i = partition % subscription->group->subscription_count; i > 0; i--)
        entitled = STAILQ_NEXT(entitled, link);
    return entitled == subscription;
}

/* A partition changes hands only once its owner has been told. True if the lock was let go. */
static bool rebalance(memory_transport *self, const memory_subscription *subscription,
                      size_t partition)
{
    memory_member *const member = subscription->member;
    memory_cursor *const cursor = &subscription->group->cursors[partition];
    const bool entitled = is_entitled(subscription, partition);
    if (cursor->owner == member && (!entitled || cursor->rewound)) {
        pthread_mutex_unlock(&self->lock);
        member->membership->revoked(member->membership, subscription->topic->name,
                                    (int32_t)partition);
        pthread_mutex_lock(&self->lock);
        cursor->owner = NULL;
        pthread_cond_broadcast(&self->changed);
        return true;
    }
    if (!cursor->owner && entitled)
        *cursor = (memory_cursor){ member, cursor->committed, cursor->committed, false, false };
    return false;
}

static const idem_message *take(memory_transport *self, memory_member *member)
{
    const size_t count = member->membership->topic_count * self->partitions;
    for (size_t i = 0; i < count;) {
        const memory_subscription *const subscription =
            &member->subscriptions[i / self->partitions];
        i = rebalance(self, subscription, i % self->partitions) ? 0 : i + 1;
    }
    for (size_t i = 0; i < count; i++) {
        const size_t turn = member->turn++ % count;
        const memory_subscription *const subscription =
            &member->subscriptions[turn / self->partitions];
        memory_cursor *const cursor = &subscription->group->cursors[turn % self->partitions];
        const idem_buffer *const log = &subscription->topic->logs[turn % self->partitions];
        if (cursor->owner == member && !cursor->paused && cursor->position < length_of(log))
            return &message_at(log, cursor->position++)->message;
    }
    return NULL;
}

static const idem_message *next(idem_group_member *member, int timeout_ms)
{
    const int64_t deadline_ms = timeout_ms > 0 ? idem_now_ms() + timeout_ms : 0;
    memory_transport *const self = lock(member->transport);
    const idem_message *message;
    do
        message = take(self, (memory_member *)member);
    while (!message && timeout_ms > 0 &&
           idem_cond_wait_until(&self->changed, &self->lock, deadline_ms));
    pthread_mutex_unlock(&self->lock);
    return message;
}

static memory_cursor *cursor_of(idem_group_member *member, const char *topic, int32_t partition)
{
    const memory_subscription *subscription = ((memory_member *)member)->subscriptions;
    while (strcmp(subscription->topic->name, topic) != 0)
        subscription++;
    return &subscription->group->cursors[partition];
}

static void set_paused(idem_group_member *member, const char *topic, int32_t partition, bool paused)
{
    memory_transport *const self = lock(member->transport);
    cursor_of(member, topic, partition)->paused = paused;
    pthread_mutex_unlock(&self->lock);
}

static void commit(idem_group_member *member, const char *topic, int32_t partition, int64_t offset)
{
    memory_transport *const self = lock(member->transport);
    memory_cursor *const cursor = cursor_of(member, topic, partition);
    if (!cursor->rewound)
        cursor->committed = (size_t)offset;
    pthread_mutex_unlock(&self->lock);
}

static void leave(idem_group_member *base)
{
    memory_member *const member = (memory_member *)base;
    memory_transport *const self = lock(base->transport);
    for (size_t i = 0; i < member->membership->topic_count; i++) {
        memory_group *const group = member->subscriptions[i].group;
        STAILQ_REMOVE(&group->subscriptions, &member->subscriptions[i], memory_subscription, link);
        group->subscription_count--;
        for (size_t partition = 0; partition < self->partitions; partition++)
            if (group->cursors[partition].owner == member)
                group->cursors[partition].owner = NULL;
    }
    announce_and_unlock(self);
    free(member);
}

/* Opening and closing */

static void close_transport(idem_transport *transport)
{
    memory_transport *const self = (memory_transport *)transport;
    for (memory_topic *topic = SLIST_FIRST(&self->topics); topic; topic = SLIST_NEXT(topic, link)) {
        for (size_t i = 0; i < length_of(&topic->messages); i++)
            free(message_at(&topic->messages, i));
        idem_buffer_free(&topic->messages);
        for (size_t i = 0; i < self->partitions; i++)
            idem_buffer_free(&topic->logs[i]);
    }
    idem_arena_free(&self->memory);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static const idem_transport_methods methods = {
    .send = send_message,
    .close = close_transport,
    .join = join,
    .next = next,
    .pause = set_paused,
    .commit = commit,
    .leave = leave,
};

idem_status idem_memory_transport_open(idem_transport **transport, size_t partitions,
                                       idem_error *error)
{
    idem_error_clear(error);
    if (!transport)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "there is nowhere to put the transport");
    *transport = NULL;
    if (partitions < 1 || partitions > PARTITIONS_MAX)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "a topic has from 1 to %d partitions",
                              PARTITIONS_MAX);
    memory_transport *const self = malloc(sizeof *self);
    if (!self)
        return idem_error_no_memory(error);
    *self = (memory_transport){ .base.methods = &methods, .partitions = partitions };
    pthread_mutex_init(&self->lock, NULL);
    idem_cond_init(&self->changed);
    *transport = &self->base;
    return IDEM_OK;
}

/* For tests */

static bool is_in_memory(const idem_transport *transport)
{
    return transport && transport->methods == &methods;
}

const idem_message *idem_testing_message(idem_transport *transport, const char *topic, size_t index)
{
    if (!is_in_memory(transport) || !topic)
        return NULL;
    memory_transport *const self = lock(transport);
    const memory_topic *const found = find_topic(self, topic, false);
    const idem_queued_message *const queued =
        found && index < length_of(&found->messages) ? message_at(&found->messages, index) : NULL;
    pthread_mutex_unlock(&self->lock);
    return queued ? &queued->message : NULL;
}

size_t idem_testing_lag(idem_transport *transport, const char *topic, const char *group)
{
    if (!is_in_memory(transport) || !topic || !group)
        return SIZE_MAX;
    memory_transport *const self = lock(transport);
    memory_topic *const found = find_topic(self, topic, false);
    const memory_group *const state = found ? find_group(self, found, group, false) : NULL;
    size_t lag = found ? length_of(&found->messages) : 0;
    for (size_t i = 0; state && i < self->partitions; i++)
        lag -= state->cursors[i].committed;
    pthread_mutex_unlock(&self->lock);
    return lag;
}

idem_status idem_testing_redeliver(idem_transport *transport)
{
    if (!is_in_memory(transport))
        return IDEM_ERR_ARGUMENT;
    memory_transport *const self = lock(transport);
    for (memory_topic *topic = SLIST_FIRST(&self->topics); topic; topic = SLIST_NEXT(topic, link)) {
        for (memory_group *group = SLIST_FIRST(&topic->groups); group;
             group = SLIST_NEXT(group, link)) {
            for (size_t i = 0; i < self->partitions; i++) {
                group->cursors[i].committed = 0;
                group->cursors[i].rewound = true;
            }
        }
    }
    announce_and_unlock(self);
    return IDEM_OK;
}
