/* Opening and closing a consumer. */
#include "events/consumer.h"

#include "base/common.h"
#include "base/error.h"
#include "base/options.h"
#include "bus/engine.h"
#include "bus/token.h"
#include "events/batch.h"
#include "events/invocation.h"

#include <stdlib.h>

enum {
    DEFAULT_MAX_ATTEMPTS = 10,
    DEFAULT_BACKOFF_MS = 100,
    DEFAULT_MAX_BACKOFF_MS = 30 * 1000,
    DEFAULT_MAX_BATCH = 256,
    BATCH_MAX = 4096,
};

static idem_status read_numbers(idem_consumer_options *options, idem_error *error)
{
    /* A long first pause is not to be cut down by a limit that was never set. */
    const uint64_t max_backoff_ms =
        options->backoff_ms > DEFAULT_MAX_BACKOFF_MS ? options->backoff_ms : DEFAULT_MAX_BACKOFF_MS;
    const idem_option_range ranges[] = {
        { "ttl_s", &options->ttl_s, 0, IDEM_DURATION_S_MAX },
        { "max_attempts", &options->max_attempts, DEFAULT_MAX_ATTEMPTS, UINT32_MAX },
        { "backoff_ms", &options->backoff_ms, DEFAULT_BACKOFF_MS, INT32_MAX },
        { "max_backoff_ms", &options->max_backoff_ms, max_backoff_ms, INT32_MAX },
        { "max_batch", &options->max_batch, DEFAULT_MAX_BATCH, BATCH_MAX },
        { "trust_ids", &options->trust_ids, 0, 1 },
        { "id_scope", &options->id_scope, 0, IDEM_IDS_PER_TOPIC },
        { "ignore_unknown_types", &options->ignore_unknown_types, 0, 1 },
        { 0 },
    };
    return idem_options_settle(ranges, error);
}

static idem_status keep_texts(idem_consumer *consumer, const char *name, idem_error *error)
{
    idem_consumer_options *const options = &consumer->options;
    const struct {
        const char *name;
        const char **value;
        const char *preset;
    } texts[] = {
        { "the consumer's name", &consumer->name, name },
        { "group", &options->group, name },
        { "id_header", &options->id_header, IDEM_EVENT_ID_HEADER },
        { "dead_letter_topic", &options->dead_letter_topic, NULL },
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        const char *const text = *texts[i].value ? *texts[i].value : texts[i].preset;
        if (text && !*text)
            return idem_error_set(error, IDEM_ERR_ARGUMENT, "%s is empty", texts[i].name);
        if (text && !(*texts[i].value = idem_arena_copy(&consumer->memory, text, strlen(text))))
            return idem_error_no_memory(error);
    }
    return options->dead_letter_topic
               ? idem_topic_check(options->dead_letter_topic, "dead-letter topic", error)
               : IDEM_OK;
}

static char *trim(char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    for (size_t length = strlen(text); length > 0 && strchr(spaces, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

static idem_status read_topics(idem_consumer *consumer, const char *list, idem_error *error)
{
    const size_t length = strlen(list);
    char *rest = idem_arena_copy(&consumer->memory, list, length);
    const char **const topics = idem_arena_take(&consumer->memory, (length + 1) * sizeof *topics);
    if (!rest || !topics)
        return idem_error_no_memory(error);

    const char *const dead_letter_topic = consumer->options.dead_letter_topic;
    size_t count = 0;
    while (rest) {
        const char *const topic = trim(strsep(&rest, ","));
        if (idem_topic_check(topic, "topic", error) != IDEM_OK)
            return IDEM_ERR_ARGUMENT;
        if (dead_letter_topic && strcmp(topic, dead_letter_topic) == 0)
            return idem_error_set(error, IDEM_ERR_ARGUMENT,
                                  "'%s' is both consumed and the dead-letter topic, so a bad "
                                  "message would go round for ever",
                                  topic);
        size_t place = 0;
        while (place < count && strcmp(topics[place], topic) != 0)
            place++;
        topics[place] = topic;
        count += place == count;
    }
    if (count > 1 && consumer->options.id_scope == 0)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "a consumer of several topics must set id_scope: IDEM_IDS_SHARED if "
                              "one id on two topics is one event, or IDEM_IDS_PER_TOPIC if each "
                              "topic has ids of its own");
    consumer->membership.topics = topics;
    consumer->membership.topic_count = count;
    return IDEM_OK;
}

static idem_status find_subscriptions(idem_consumer *consumer, const idem_event_map *map,
                                      idem_error *error)
{
    consumer->subscriptions =
        idem_arena_take(&consumer->memory, map->handler_count * sizeof(idem_subscription));
    if (!consumer->subscriptions)
        return idem_error_no_memory(error);
    for (size_t i = 0; i < map->handler_count; i++) {
        const idem_event_handler *const handler = &map->handlers[i];
        if (strcmp(handler->consumer, consumer->name) != 0)
            continue;
        if (handler->guarantee == IDEM_GUARANTEE_TRANSACTIONAL &&
            !consumer->bus->engine->methods.begin)
            return idem_error_set(
                error, IDEM_ERR_ARGUMENT,
                "'%s' is IDEM_TRANSACTIONAL, which needs a sqlite: or postgresql:// store",
                handler->id);
        idem_subscription_init(&consumer->subscriptions[consumer->subscription_count++], handler,
                               consumer->options.ttl_s);
        idem_notices_expect_reports(&consumer->bus->engine->notices, handler->id);
        consumer->takes_raw |= !handler->event;
        consumer->takes_typed |= handler->event != NULL;
    }
    consumer->events = map->events;
    consumer->event_count = map->event_count;
    idem_notices_expect_reports(&consumer->bus->engine->notices, NULL);
    if (consumer->subscription_count == 0)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "no handler in the map has '%s' as its consumer", consumer->name);
    return IDEM_OK;
}

static void revoked(idem_membership *membership, const char *topic, int32_t number)
{
    idem_consumer *const consumer = IDEM_HOLDER(membership, idem_consumer, membership);
    idem_partition *const partition = idem_partition_find(consumer, topic, number);
    if (partition)
        idem_partition_drop(consumer, partition);
}

static void troubled(idem_membership *membership, idem_report_kind kind, const idem_error *cause)
{
    idem_consumer_report(IDEM_HOLDER(membership, idem_consumer, membership),
                         &(const idem_report){
                             .kind = kind,
                             .status = (idem_status)cause->code,
                             .cause = cause,
                         });
}

static idem_status set_up(idem_consumer *consumer, const idem_event_map *map, const char *name,
                          const char *topics, const idem_consumer_options *options,
                          idem_error *error)
{
    idem_status status = idem_options_read(&consumer->options, sizeof consumer->options, options,
                                           "idem_consumer_options", error);
    if (status == IDEM_OK)
        status = read_numbers(&consumer->options, error);
    if (status == IDEM_OK)
        status = keep_texts(consumer, name, error);
    if (status == IDEM_OK)
        status = read_topics(consumer, topics, error);
    if (status == IDEM_OK)
        status = find_subscriptions(consumer, map, error);
    if (status != IDEM_OK)
        return status;
    consumer->batch = idem_batch_new(consumer);
    if (!consumer->batch)
        return idem_error_no_memory(error);

    consumer->membership.group = consumer->options.group;
    consumer->membership.revoked = revoked;
    consumer->membership.troubled = troubled;
    return consumer->transport->methods->join(consumer->transport, &consumer->membership,
                                              &consumer->member, error);
}

idem_status idem_consumer_open(idem_consumer **consumer, idem_bus *bus, idem_transport *transport,
                               const idem_event_map *map, const char *name, const char *topics,
                               const idem_consumer_options *options, idem_error *error)
{
    idem_error_clear(error);
    if (!consumer)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "there is nowhere to put the consumer");
    *consumer = NULL;
    if (!bus || !transport || !map || !name || !topics)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "a consumer needs a bus, a transport, a map, a name and topics");

    idem_consumer *const opened = malloc(sizeof *opened);
    if (!opened)
        return idem_error_no_memory(error);
    *opened = (idem_consumer){ .bus = &bus->engine->root,
                               .transport = transport,
                               .token = idem_token_new() };
    TAILQ_INIT(&opened->partitions);
    const idem_status status = set_up(opened, map, name, topics, options, error);
    if (status == IDEM_OK)
        *consumer = opened;
    else
        idem_consumer_close(opened);
    return status;
}

void idem_consumer_close(idem_consumer *consumer)
{
    if (!consumer)
        return;
    consumer->polling = true;
    while (!TAILQ_EMPTY(&consumer->partitions))
        idem_partition_drop(consumer, TAILQ_FIRST(&consumer->partitions));
    if (consumer->member)
        consumer->transport->methods->leave(consumer->member);
    idem_batch_free(consumer->batch);
    idem_arena_free(&consumer->memory);
    free(consumer);
}
