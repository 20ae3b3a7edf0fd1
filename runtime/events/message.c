#include "events/message.h"

#include "base/ascii.h"

#include <stdlib.h>

enum { TOPIC_BYTES_MAX = 249 };

static idem_bytes keep(unsigned char **space, idem_bytes bytes)
{
    if (!bytes.data)
        return (idem_bytes){ 0 };
    unsigned char *const copy = memcpy(*space, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    *space += bytes.size + 1;
    return (idem_bytes){ copy, bytes.size };
}

idem_queued_message *idem_queued_message_new(const idem_message *message)
{
    const idem_bytes topic = idem_text(message->topic);
    const size_t count = message->header_count;
    size_t size = sizeof(idem_queued_message) + count * sizeof(idem_header) + topic.size + 1 +
                  message->key.size + 1 + message->value.size + 1;
    for (size_t i = 0; i < count; i++)
        size += strlen(message->headers[i].name) + 1 + message->headers[i].value.size + 1;
    idem_queued_message *const queued = malloc(size);
    if (!queued)
        return NULL;

    unsigned char *space = (unsigned char *)&queued->headers[count];
    queued->size = size;
    queued->message = *message;
    queued->message.topic = (const char *)keep(&space, topic).data;
    queued->message.key = keep(&space, message->key);
    queued->message.value = keep(&space, message->value);
    queued->message.headers = queued->headers;
    for (size_t i = 0; i < count; i++) {
        const idem_header *const header = &message->headers[i];
        queued->headers[i].name = (const char *)keep(&space, idem_text(header->name)).data;
        queued->headers[i].value = keep(&space, header->value);
    }
    return queued;
}

bool idem_header_is(const idem_header *header, const char *name)
{
    return idem_caseless_equal(header->name, name);
}

bool idem_is_blank_value(idem_bytes value)
{
    for (size_t i = 0; i < value.size; i++)
        if (value.data[i] != '\0' && value.data[i] != ' ')
            return false;
    return true;
}

idem_bytes idem_message_header(const idem_message *message, const char *name)
{
    for (size_t i = 0; message && name && i < message->header_count; i++)
        if (idem_header_is(&message->headers[i], name))
            return message->headers[i].value;
    return (idem_bytes){ 0 };
}

idem_status idem_topic_check(const char *topic, const char *role, idem_error *error)
{
    if (!topic)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the %s is NULL", role);
    const size_t length =
        strspn(topic, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (length > 0 && length <= TOPIC_BYTES_MAX && topic[length] == '\0' &&
        strcmp(topic, ".") != 0 && strcmp(topic, "..") != 0)
        return IDEM_OK;
    return idem_error_set(error, IDEM_ERR_ARGUMENT,
                          "'%.64s' cannot be a %s; write 1 to %d letters, digits, '.', '_' or '-'",
                          topic, role, TOPIC_BYTES_MAX);
}
