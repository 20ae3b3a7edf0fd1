#include "spy.h"

#include "base/arena.h"
#include "base/buffer.h"
#include "codec/codec.h"
#include "script.h"

#include <stdio.h>

static idem_delivery *unanswered[1024];
static atomic_size_t unanswered_count;

static void take(spy_transport *spy, const idem_message *message, const note *event)
{
    const size_t index = spy->count++;
    REQUIRE(index < SPY_NOTES_MAX);
    spied_note *const taken = &spy->notes[index];
    snprintf(taken->id, sizeof taken->id, "%s", idem_message_header(message, "event_id").data);
    snprintf(taken->key, sizeof taken->key, "%s", event->key);
    taken->number = event->number;
    taken->written = true;
    spy->latest = event->number;
}

static void send_note(idem_transport *base, const idem_message *message, idem_delivery *delivery)
{
    spy_transport *const spy = (spy_transport *)base;
    alignas(max_align_t) unsigned char seed[256];
    idem_arena memory = idem_arena_seeded(seed, sizeof seed);
    note event;
    REQUIRE(idem_decode(idem_notes_event_note.type, message->value, IDEM_UNKNOWN_SKIPPED, &event,
                        &memory, NULL) == IDEM_OK);
    spy->tries++;
    if (event.number == spy->hanging && spy->hung++ == 0)
        AWAIT(spy->hanging == 0);

    if (event.number == spy->refused) {
        idem_delivery_report(delivery, IDEM_ERR_FAILED, "the spy refuses it");
    } else if (event.number == spy->ignored) {
        unanswered[unanswered_count++] = delivery;
    } else {
        take(spy, message, &event);
        idem_delivery_report(delivery, event.number == spy->lost ? IDEM_ERR_ABANDONED : IDEM_OK,
                             "the spy lost the answer");
    }
}

spy_transport *spy_open(void)
{
    static const idem_transport_methods methods = { .send = send_note };
    spy_transport *const spy = test_shared_memory(sizeof *spy);
    spy->base.methods = &methods;
    return spy;
}

void spy_close(void)
{
    while (unanswered_count > 0)
        idem_delivery_report(unanswered[--unanswered_count], IDEM_ERR_ABANDONED, "too late");
}

static bool is_duplicate(const spy_transport *spy, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (spy->notes[i].written && strcmp(spy->notes[i].id, spy->notes[index].id) == 0)
            return true;
    return false;
}

const char *spy_text(const spy_transport *spy, const char *key, bool with_duplicates)
{
    const char *text = "";
    for (size_t i = 0; i < spy->count; i++) {
        const spied_note *const each = &spy->notes[i];
        if (each->written && (!key || strcmp(each->key, key) == 0) &&
            (with_duplicates || !is_duplicate(spy, i)))
            text = text_of("%s%s%s%d", text, *text ? " " : "", each->key, each->number);
    }
    return text;
}

size_t spy_check_order(const spy_transport *spy)
{
    idem_buffer firsts[128] = { 0 }; /* the notes' indexes, by their key's letter */
    size_t count = 0;
    for (size_t i = 0; i < spy->count; i++) {
        const spied_note *const each = &spy->notes[i];
        if (!each->written) /* its relay was killed */
            continue;
        idem_buffer *const earlier = &firsts[each->key[0] & 127];
        const size_t known = earlier->size / sizeof i, number = (size_t)each->number;
        REQUIRE(number >= 1 && number <= known + 1);
        if (number > known) {
            idem_buffer_append(earlier, &i, sizeof i);
            count++;
        }
        const size_t first = ((const size_t *)(void *)earlier->data)[number - 1];
        REQUIRE(strcmp(spy->notes[first].id, each->id) == 0);
    }
    for (size_t i = 0; i < sizeof firsts / sizeof *firsts; i++)
        idem_buffer_free(&firsts[i]);
    return count;
}
