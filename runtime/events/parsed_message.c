#include "events/parsed_message.h"

#include "base/error.h"
#include "codec/codec.h"
#include "codec/hasher.h"
#include "codec/uuid.h"
#include "events/body_hash.h"

#include <inttypes.h>
#include <stdio.h>

idem_bytes idem_decimal(int64_t number, idem_arena *memory)
{
    const size_t size = sizeof "-9223372036854775808";
    char *const text = idem_arena_take(memory, size);
    if (text)
        snprintf(text, size, "%" PRId64, number);
    return idem_text(text);
}

/* Whether it is a dead letter, whose headers then give the place. */
static bool read_first_place(const idem_message *message, idem_bytes place[IDEM_PLACE_PARTS])
{
    place[0] = idem_message_header(message, IDEM_TOPIC_HEADER);
    place[1] = idem_message_header(message, IDEM_PARTITION_HEADER);
    place[2] = idem_message_header(message, IDEM_OFFSET_HEADER);
    return place[0].size > 0 && place[1].size > 0 && place[2].size > 0;
}

bool idem_message_origin(const idem_message *message, idem_bytes origin[IDEM_ORIGIN_PARTS],
                         idem_arena *memory)
{
    if (read_first_place(message, origin)) {
        const idem_bytes timestamp = idem_message_header(message, IDEM_TIMESTAMP_HEADER);
        origin[3] = timestamp.size > 0 ? timestamp : idem_text("-1");
        return true;
    }
    origin[0] = idem_text(message->topic);
    origin[1] = idem_decimal(message->partition, memory);
    origin[2] = idem_decimal(message->offset, memory);
    origin[3] = idem_decimal(message->timestamp_ms, memory);
    return origin[1].data && origin[2].data && origin[3].data;
}

/* The one value that the header has, however often it is given; absent if it has none. */
static idem_status sole_header(const idem_message *message, const char *name, idem_bytes *value,
                               idem_error *error)
{
    *value = (idem_bytes){ 0 };
    for (size_t i = 0; i < message->header_count; i++) {
        const idem_header *const header = &message->headers[i];
        if (!header->value.data || !idem_header_is(header, name) ||
            idem_is_blank_value(header->value))
            continue;
        if (value->data && !idem_bytes_equal(*value, header->value))
            return idem_error_set(error, IDEM_ERR_ARGUMENT,
                                  "the header '%s' is repeated with different values", name);
        *value = header->value;
    }
    return IDEM_OK;
}

static bool is_declared(const idem_consumer *consumer, idem_bytes type)
{
    for (size_t i = 0; i < consumer->event_count; i++)
        if (idem_bytes_equal(type, idem_text(consumer->events[i]->name)))
            return true;
    return false;
}

static idem_status find_event(const idem_consumer *consumer, idem_parsed_message *parsed,
                              idem_error *error)
{
    const idem_message *const message = parsed->message;
    idem_bytes type;
    if (sole_header(message, IDEM_EVENT_TYPE_HEADER, &type, error) != IDEM_OK)
        return IDEM_ERR_ARGUMENT;
    /* It may be an event of ours, so it cannot be passed over. A tombstone holds none. */
    if (!type.data && message->value.data && !consumer->takes_raw)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the message has no '" IDEM_EVENT_TYPE_HEADER "' header");
    if (!type.data)
        return IDEM_OK;

    for (size_t i = 0; i < consumer->subscription_count; i++) {
        const idem_event *const event = consumer->subscriptions[i].handler->event;
        if (event && idem_bytes_equal(type, idem_text(event->name))) {
            parsed->event = event;
            return IDEM_OK;
        }
    }
    /* A later build may have a handler for it. */
    if (!consumer->options.ignore_unknown_types && !is_declared(consumer, type))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "this build knows no event '%.64s'; declare it, or set "
                              "ignore_unknown_types",
                              (const char *)type.data);
    return IDEM_OK;
}

static idem_status find_keys(const idem_consumer *consumer, idem_parsed_message *parsed,
                             idem_arena *memory, idem_error *error)
{
    const idem_message *const message = parsed->message;
    idem_bytes *const id = &parsed->keys[0];
    idem_status status = sole_header(message, consumer->options.id_header, id, error);
    if (status == IDEM_OK && !id->data && parsed->event)
        status = sole_header(message, IDEM_EVENT_ID_HEADER, id, error);
    if (status != IDEM_OK)
        return idem_error_set(error, IDEM_ERR_KEY_INVALID, "%s", error->message);
    if (id->size > IDEM_KEY_MAX)
        return idem_error_set(error, IDEM_ERR_KEY_INVALID,
                              "the event's id is longer than the limit of %d bytes", IDEM_KEY_MAX);
    if (id->data)
        parsed->key_count = 1;
    else if (idem_message_origin(message, parsed->keys, memory))
        parsed->key_count = IDEM_ORIGIN_PARTS;
    else
        return idem_error_no_memory(error);

    idem_bytes place[IDEM_PLACE_PARTS];
    parsed->first_topic = read_first_place(message, place) ? place[0] : idem_text(message->topic);
    return IDEM_OK;
}

/*
 * With the id in it, a fingerprint does not show which events have equal bodies. A place is used
 * again when its topic is made anew, so there the key counts too.
 */
static idem_digest fingerprint(const idem_parsed_message *parsed, idem_bytes id, idem_bytes type,
                               uint64_t body_hash, idem_bytes body)
{
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_EVENT_PAYLOAD);
    idem_hash_bytes(&hasher, id.data, id.size);
    if (!idem_parsed_has_id(parsed))
        idem_hash_bytes(&hasher, parsed->message->key.data, parsed->message->key.size);
    if (type.size > 0)
        idem_hash_bytes(&hasher, type.data, type.size);
    idem_hash_number(&hasher, body_hash);
    if (body.data)
        idem_hash_raw(&hasher, body.data, body.size);
    return idem_hasher_finish(&hasher);
}

static void take_fingerprints(const idem_parsed_message *parsed, idem_bytes type,
                              uint64_t body_hash, idem_bytes body, idem_identity *identity)
{
    idem_bytes id = parsed->keys[0];
    idem_uuid_text canonical;
    identity->has_former = idem_parsed_has_id(parsed) && idem_fold_uuid(&id, &canonical);
    identity->fingerprint = fingerprint(parsed, id, type, body_hash, body);
    if (identity->has_former)
        identity->former_fingerprint = fingerprint(parsed, parsed->keys[0], type, body_hash, body);
}

/* The codec speaks of what it usually decodes. */
static idem_status undecodable(const idem_event *event, idem_error *error)
{
    static const char subject[] = "the stored result";
    const char *const text = error->message;
    const char *const at = strstr(text, subject);
    return idem_error_set(error, IDEM_ERR_ARGUMENT, "'%s' cannot be decoded: %.*s%s%s", event->name,
                          at ? (int)(at - text) : 0, text, at ? "the body" : "",
                          at ? at + strlen(subject) : text);
}

static idem_status decode(idem_parsed_message *parsed, idem_arena *memory, idem_error *error)
{
    const idem_event *const event = parsed->event;
    const idem_bytes value = parsed->message->value;
    if (!value.data)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "'%s' cannot be decoded: it has no body",
                              event->name);
    void *const payload = idem_arena_struct(memory, event->type->size);
    if (!payload)
        return idem_error_no_memory(error);
    const idem_status status =
        idem_decode(event->type, value, IDEM_UNKNOWN_SKIPPED, payload, memory, error);
    if (status != IDEM_OK)
        return status == IDEM_ERR_MEMORY ? status : undecodable(event, error);
    parsed->payload = payload;
    take_fingerprints(parsed, (idem_bytes){ 0 }, idem_body_hash(value), (idem_bytes){ 0 },
                      &parsed->for_event);
    return IDEM_OK;
}

idem_status idem_message_parse(const idem_consumer *consumer, const idem_message *message,
                               idem_parsed_message *parsed, idem_arena *memory, idem_error *error)
{
    *parsed = (idem_parsed_message){ .message = message };
    const idem_status type_status =
        consumer->takes_typed ? find_event(consumer, parsed, error) : IDEM_OK;
    if (!parsed->event && !consumer->takes_raw)
        return type_status;
    idem_status status = find_keys(consumer, parsed, memory, error);
    if (status != IDEM_OK)
        return status;

    if (consumer->takes_raw)
        take_fingerprints(parsed, idem_message_header(message, IDEM_EVENT_TYPE_HEADER),
                          !message->value.data, message->value, &parsed->for_raw);
    status = parsed->event ? decode(parsed, memory, error) : type_status;
    if (status != IDEM_OK)
        parsed->event = NULL;
    return status;
}

idem_identity idem_parsed_identity(const idem_parsed_message *parsed, const char *name_space,
                                   const idem_event_handler *handler, bool per_topic,
                                   idem_former formers[IDEM_EVENT_FORMERS_MAX])
{
    idem_address address = {
        .kind = IDEM_RECORD_OF_EVENT,
        .name_space = name_space,
        .name = handler->id,
        .keys = parsed->keys,
        .key_count = idem_parsed_has_id(parsed) ? 1 : IDEM_PLACE_PARTS,
    };
    idem_identity identity = handler->event ? parsed->for_event : parsed->for_raw;
    identity.id = identity.former_id = idem_record_id(&address);
    if (identity.has_former)
        identity.id = idem_canonical_record_id(&address);
    if (idem_parsed_has_id(parsed) && !per_topic)
        return identity;

    /* Without its topic or its timestamp, that is what an earlier build or setting knew it by. */
    formers[0] = (idem_former){ identity.id, identity.fingerprint,
                                identity.has_former ? &formers[1] : NULL };
    formers[1] = (idem_former){ identity.former_id, identity.former_fingerprint, NULL };
    address.key_count = parsed->key_count;
    address.scopes = &parsed->first_topic;
    address.scope_count = idem_parsed_has_id(parsed);
    return (idem_identity){
        .id = idem_canonical_record_id(&address),
        .fingerprint = identity.fingerprint,
        .formers = formers,
    };
}
