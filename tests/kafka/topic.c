#include "topic.h"

#include "base/arena.h"
#include "base/buffer.h"

#include <stdlib.h>

idem_message numbered(int number, const char *key, size_t size)
{
    return (idem_message){
        .topic = broker.orders,
        .key = idem_text(key),
        .value = idem_text(text_of("%-*d.", (int)size, number)),
    };
}

const idem_receipt *send_list(const idem_message *messages, size_t count)
{
    static idem_arena memory;
    idem_arena_reset(&memory);
    const idem_receipt *receipts =
        idem_send(transport, messages, count, (idem_send_options){ 0 }, &memory);
    REQUIRE(receipts);
    return receipts;
}

const stored *read_topic(size_t *count)
{
    static idem_buffer found;
    found.size = 0;
    rd_kafka_t *reader = test_kafka_client(
        RD_KAFKA_CONSUMER,
        TEST_SETTINGS({ "bootstrap.servers", broker.address }, { "group.id", "reader" },
                      { "enable.auto.commit", "false" }, { "enable.partition.eof", "true" },
                      { "fetch.wait.max.ms", "20" }));
    rd_kafka_topic_partition_list_t *all = rd_kafka_topic_partition_list_new(PARTITIONS);
    for (int i = 0; i < PARTITIONS; i++)
        rd_kafka_topic_partition_list_add(all, broker.orders, i)->offset =
            RD_KAFKA_OFFSET_BEGINNING;
    REQUIRE(rd_kafka_assign(reader, all) == 0);
    rd_kafka_topic_partition_list_destroy(all);

    for (unsigned ended = 0; ended != (1U << PARTITIONS) - 1;) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(reader, 60000);
        REQUIRE(message);
        if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
            ended |= 1U << message->partition;
        if (!message->err) {
            const stored next = { (int)strtol(message->payload, NULL, 10), message->partition };
            idem_buffer_append(&found, &next, sizeof next);
        }
        rd_kafka_message_destroy(message);
    }
    rd_kafka_consumer_close(reader);
    rd_kafka_destroy(reader);
    *count = found.size / sizeof(stored);
    return (const void *)found.data;
}

const char *numbers_in(int partition)
{
    size_t count;
    const stored *messages = read_topic(&count);
    const char *numbers = "";
    for (size_t i = 0; i < count; i++)
        if (messages[i].partition == partition)
            numbers = text_of("%s%d ", numbers, messages[i].number);
    return numbers;
}
