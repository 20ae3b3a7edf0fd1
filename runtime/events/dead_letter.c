#include "events/dead_letter.h"

#include "base/clock.h"
#include "base/error.h"
#include "events/parsed_message.h"

enum {
    /* A healthy broker answers within the poll. Any other holds up only this partition. */
    ANSWER_MS = 20,
    STUCK_REMINDER_MS = 60 * 1000,
};

/* The origin's come first, in its order. Those from HANDLER on are given for each cause. */
enum { CONSUMER = IDEM_ORIGIN_PARTS, HANDLER, STATUS, CODE, CAUSE, ATTEMPTS, OWN_HEADERS };

static const char *const own_headers[OWN_HEADERS] = {
    IDEM_TOPIC_HEADER,
    IDEM_PARTITION_HEADER,
    IDEM_OFFSET_HEADER,
    IDEM_TIMESTAMP_HEADER,
    [CONSUMER] = "idem_consumer",
    [HANDLER] = "idem_handler",
    [STATUS] = "idem_status",
    [CODE] = "idem_code",
    [CAUSE] = "idem_cause",
    [ATTEMPTS] = "idem_attempts",
};

static bool is_own(const idem_header *header)
{
    for (size_t i = 0; i < OWN_HEADERS; i++)
        if (idem_header_is(header, own_headers[i]))
            return true;
    return false;
}

/* The original, with its origin and causes in place of any from an earlier time. */
static bool compose(const idem_consumer *consumer, const idem_partition *partition,
                    idem_message *copy, idem_arena *memory)
{
    const idem_message *const original = idem_partition_first(partition);
    const size_t room = original->header_count + OWN_HEADERS * partition->progress_count;
    idem_header *const headers = idem_arena_take(memory, room * sizeof *headers);
    idem_bytes values[OWN_HEADERS];
    if (!headers || !idem_message_origin(original, values, memory))
        return false;
    values[CONSUMER] = idem_text(consumer->name);

    size_t count = 0;
    for (size_t i = 0; i < original->header_count; i++)
        if (!is_own(&original->headers[i]))
            headers[count++] = original->headers[i];
    for (size_t i = 0; i < HANDLER; i++)
        headers[count++] = (idem_header){ own_headers[i], values[i] };

    for (size_t index = 0; index < partition->progress_count; index++) {
        const idem_progress *const progress = &partition->progress[index];
        if (progress->state != IDEM_HANDLER_GIVEN_UP)
            continue;
        const char *const handler = idem_consumer_handler_id(consumer, index);
        values[HANDLER] = idem_text(handler ? handler : "");
        values[STATUS] = idem_text(idem_status_name(progress->status));
        values[CODE] = idem_decimal(progress->cause.code, memory);
        values[CAUSE] = idem_text(progress->cause.message);
        values[ATTEMPTS] = idem_decimal(progress->failures, memory);
        if (!values[CODE].data || !values[ATTEMPTS].data)
            return false;
        for (size_t i = HANDLER; i < OWN_HEADERS; i++)
            headers[count++] = (idem_header){ own_headers[i], values[i] };
    }
    *copy = (idem_message){
        .topic = consumer->options.dead_letter_topic,
        .key = original->key,
        .value = original->value,
        .headers = headers,
        .header_count = count,
    };
    return true;
}

static idem_status send_or_check(idem_consumer *consumer, idem_partition *partition,
                                 idem_error *error)
{
    if (partition->dead_letter)
        return idem_delivery_await(partition->dead_letter, 0, error);

    idem_arena memory = { 0 };
    idem_message copy;
    if (compose(consumer, partition, &copy, &memory) &&
        (partition->dead_letter = idem_delivery_new()))
        consumer->transport->methods->send(consumer->transport, &copy, partition->dead_letter);
    idem_arena_free(&memory);
    return partition->dead_letter
               ? idem_delivery_await(partition->dead_letter, idem_now_ms() + ANSWER_MS, error)
               : idem_error_no_memory(error);
}

static void report_causes(idem_consumer *consumer, idem_report_kind kind,
                          const idem_partition *partition)
{
    for (size_t i = 0; i < partition->progress_count; i++)
        if (partition->progress[i].state == IDEM_HANDLER_GIVEN_UP)
            idem_consumer_report_progress(consumer, kind, partition, i);
}

void idem_dead_letter_process(idem_consumer *consumer, idem_partition *partition)
{
    if (!consumer->options.dead_letter_topic) {
        report_causes(consumer, IDEM_REPORT_STUCK, partition);
        partition->due_ms = idem_now_ms() + STUCK_REMINDER_MS;
        return;
    }
    idem_error error;
    const idem_status status = send_or_check(consumer, partition, &error);
    if (status == IDEM_ERR_IN_PROGRESS) {
        partition->due_ms = idem_now_ms() + ANSWER_MS;
        return;
    }
    idem_delivery_free(partition->dead_letter);
    partition->dead_letter = NULL;
    if (status == IDEM_OK) {
        report_causes(consumer, IDEM_REPORT_DEAD_LETTERED, partition);
        idem_partition_finish(partition);
        return;
    }

    partition->dead_letter_failures++;
    partition->due_ms =
        idem_now_ms() + idem_consumer_backoff_ms(consumer, partition->dead_letter_failures);
    idem_error_set(&error, status, "its dead letter was not acknowledged: %s", error.message);
    idem_consumer_report(consumer, &(const idem_report){
                                       .kind = IDEM_REPORT_TRANSPORT_ERROR,
                                       .status = status,
                                       .attempts = partition->dead_letter_failures,
                                       .message = idem_partition_first(partition),
                                       .cause = &error,
                                   });
}
