#include "world.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

world *seen;
const char *orders_topic = "orders";
idem_status (*script)(idem_call *call, actor who, uint64_t number);

void world_create(void)
{
    seen = test_shared_memory(sizeof *seen);
}

static idem_status act(idem_call *call, actor who, uint64_t number)
{
    const size_t slot = number % NUMBERS;
    seen->runs[who][slot]++;
    seen->attempt[who][slot] = idem_attempt(call);
    const idem_status status = script ? script(call, who, number) : IDEM_OK;
    if (status == IDEM_OK) {
        seen->effects[who][slot]++;
        seen->log[seen->total_effects++ % LOG_MAX] = (int)number;
    }
    return status;
}

#define TYPED(name, type, who) \
    idem_status name(idem_call *call, const type *order) \
    { \
        return act(call, who, order->number); \
    }

TYPED(charge, order_placed, CHARGE)
TYPED(ship, order_placed, SHIP)
TYPED(refund, order_cancelled, REFUND)
TYPED(mail, order_placed, MAIL)
TYPED(warm, order_placed, WARM)
TYPED(post, order_placed, POST)
TYPED(tally, order_placed, TALLY)

static uint64_t number_in(const idem_message *message)
{
    return message->value.data ? strtoull((const char *)message->value.data, NULL, 10) : 0;
}

idem_status audit(idem_call *call, const idem_message *message)
{
    return act(call, AUDIT, number_in(message));
}

idem_status sniff(idem_call *call, const idem_message *message)
{
    return act(call, SNIFF, number_in(message));
}

idem_status reserve(idem_call *call, const reserve_stock *cmd)
{
    REQUIRE(cmd->key && !idem_call_message(call));
    seen->reservations++;
    return IDEM_OK;
}

void count_report(void *context, const idem_report *report)
{
    (void)context;
    REQUIRE(report->cause && *report->cause->message);
    seen->reports[report->kind]++;
}

void place_many(idem_transport *transport, uint64_t first, uint64_t last, const char *key)
{
    const size_t count = (first < last ? last - first : first - last) + 1;
    order_placed *orders = calloc(count, sizeof *orders);
    idem_publish_options *options = calloc(count, sizeof *options);
    char(*ids)[24] = calloc(count, sizeof *ids);
    REQUIRE(orders && options && ids);
    for (size_t i = 0; i < count; i++) {
        orders[i].number = first < last ? first + i : first - i;
        snprintf(ids[i], sizeof ids[i], "%" PRIu64, orders[i].number);
        options[i] = (idem_publish_options)IDEM_PUBLISH_OPTIONS_INIT;
        options[i].id = ids[i];
        options[i].key = idem_text(key);
    }
    idem_error error;
    if (order_placed_publish_many(transport, orders_topic, orders, count, options, &error) !=
        IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    free(ids);
    free(options);
    free(orders);
}

void place(idem_transport *transport, uint64_t number, const char *key)
{
    place_many(transport, number, number, key);
}

bool once_each(actor who, uint64_t first, uint64_t last)
{
    while (first <= last && seen->effects[who][first] == 1)
        first++;
    return first > last;
}

bool header_is(const idem_message *message, const char *name, const char *text)
{
    const idem_bytes value = idem_message_header(message, name);
    return value.data && strcmp((const char *)value.data, text) == 0;
}

void poll_for(idem_consumer *consumer, int64_t ms)
{
    const int64_t end_ms = idem_now_ms() + ms;
    POLL_UNTIL(consumer, idem_now_ms() >= end_ms);
}
