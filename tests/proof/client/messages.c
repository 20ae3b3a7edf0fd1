/* Messages. Each group has a transport of its own, so other groups' consumers are its rivals. */
#include "media.h"
#include "support/process.h"

#include <idem/events.h>

#define TOPIC "orders"
#define CONSUMER "shop"
#define DISPATCH_HEADER "dispatch"

enum { POLL_MS = 10, POLLS_MAX = 200 };

static dispatch *dispatch_behind(const idem_message *message)
{
    dispatch *found;
    const idem_bytes header = idem_message_header(message, DISPATCH_HEADER);
    REQUIRE(header.size == sizeof found);
    memcpy(&found, header.data, sizeof found);
    return found;
}

static idem_status handle_message(idem_call *call, const void *message)
{
    return handle_call(dispatch_behind(message), call, NULL);
}

static void note_dead_letter(void *context, const idem_report *report)
{
    (void)context;
    REQUIRE(report->kind <= IDEM_REPORT_DEAD_LETTERED);
    if (report->kind == IDEM_REPORT_DEAD_LETTERED)
        dispatch_behind(report->message)->status = report->status;
}

static void publish(idem_transport *transport, dispatch *self)
{
    const idem_header header = { DISPATCH_HEADER, { (const unsigned char *)&self, sizeof self } };
    idem_publish_options options = IDEM_PUBLISH_OPTIONS_INIT;
    options.id = self->key;
    options.headers = &header;
    options.header_count = 1;
    dispatch_begin(self);
    REQUIRE(idem_publish_raw(transport, TOPIC, idem_text(self->asked.payload ? "other" : "usual"),
                             &options, NULL) == IDEM_OK);
}

/* False if the consumer was closed with messages still waiting, as for a store that is away. */
static bool consume(client *user, idem_transport *transport, const request *kind)
{
    const idem_event_handler handler = {
        .id = EVENT_HANDLER,
        .consumer = CONSUMER,
        .guarantee = kind->transactional ? IDEM_GUARANTEE_TRANSACTIONAL
                     : kind->rerun       ? IDEM_GUARANTEE_ONCE
                                         : IDEM_GUARANTEE_AT_MOST_ONCE,
        .function = handle_message,
    };
    const idem_event_map map = { .handlers = &handler, .handler_count = 1 };
    idem_consumer_options options = IDEM_CONSUMER_OPTIONS_INIT;
    options.max_attempts = dice_between(&user->dice, 1, 3);
    options.backoff_ms = 1;
    options.max_batch = 32U >> dice_below(&user->dice, 6);
    options.dead_letter_topic = TOPIC ".dead";
    options.reporter = note_dead_letter;

    idem_consumer *consumer;
    REQUIRE(idem_consumer_open(&consumer, user->bus, transport, &map, CONSUMER, TOPIC, &options,
                               NULL) == IDEM_OK);
    for (int polls = 0; polls < POLLS_MAX && idem_testing_lag(transport, TOPIC, CONSUMER); polls++)
        idem_consumer_poll(consumer, POLL_MS, NULL);
    idem_consumer_close(consumer);
    return idem_testing_lag(transport, TOPIC, CONSUMER) == 0;
}

void send_messages(client *user, dispatch *group, size_t count)
{
    idem_transport *transport;
    REQUIRE(idem_memory_transport_open(&transport, dice_between(&user->dice, 1, 3), NULL) ==
            IDEM_OK);
    for (size_t i = 0; i < count; i++)
        publish(transport, &group[i]);

    do {
        idem_testing_redeliver(transport);
        for (size_t i = 0; i < count; i++)
            group[i].status = IDEM_OK;
        const bool consumed = consume(user, transport, &group->asked);
        for (dispatch *self = group; self < group + count; self++) {
            if (consumed)
                history_add(user->log, (event){ .kind = EVENT_CONSUMED,
                                                .call = self->trail.call,
                                                .reply.status = self->status });
            else
                self->status = IDEM_ERR_STORE;
        }
    } while (dice_chance(&user->dice, user->mishaps / 2));
    idem_transport_close(transport);
}
