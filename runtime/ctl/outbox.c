/* The commands that are about the outbox: outbox and discard. */
#include "ctl/ctl.h"
#include "ctl/json.h"
#include "ctl/output.h"

#include <idem/events.h>

typedef struct listing {
    const idem_ctl_request *request;
    size_t count;
} listing;

static void print_header(idem_fields *fields, const idem_message *message, const char *name)
{
    const idem_bytes value = idem_message_header(message, name);
    idem_field_text(fields, name, value.data ? (const char *)value.data : "");
}

/* The key and the event itself may be personal data. */
static void print_payload(idem_fields *fields, const idem_message *message)
{
    const idem_bytes key = message->key;
    if (key.data && !memchr(key.data, '\0', key.size))
        idem_field_text(fields, "key", (const char *)key.data);
    else if (key.data)
        idem_field_hex(fields, "key_hex", key);
    if (idem_json_is_msgpack(message->value))
        idem_field_msgpack(fields, "payload", message->value);
}

static bool print_held(void *context, const idem_held_event *event)
{
    listing *const list = context;
    idem_fields fields = { .json = list->request->json };
    fputs(fields.json && list->count++ > 0 ? ",\n" : "\n", stdout);
    idem_field_hex(&fields, "id", idem_digest_bytes(&event->id));
    idem_field_duration(&fields, "age_ms", event->age_ms);
    idem_field_text(&fields, "cause", event->cause);
    if (event->message) {
        idem_field_text(&fields, "topic", event->message->topic);
        print_header(&fields, event->message, IDEM_EVENT_TYPE_HEADER);
        print_header(&fields, event->message, IDEM_EVENT_ID_HEADER);
        if (list->request->payload)
            print_payload(&fields, event->message);
    } else {
        idem_field_text(&fields, "unreadable", "it is corrupt, or needs --seal-keys FILE");
    }
    idem_fields_end(&fields);
    if (!fields.json)
        putchar('\n');
    return true;
}

idem_exit idem_ctl_outbox(const idem_ctl_request *request, idem_connection *connection)
{
    (void)connection;
    idem_outbox_backlog backlog;
    idem_error error;
    idem_status status = idem_outbox_count(request->bus, &backlog, &error);
    if (status != IDEM_OK)
        return idem_ctl_fail(status, &error);
    idem_fields fields = { .json = request->json };
    idem_field_number(&fields, "events", (int64_t)backlog.events);
    idem_field_number(&fields, "held", (int64_t)backlog.held);
    idem_field_duration(&fields, "oldest_age_ms", backlog.oldest_age_ms);
    if (request->json) {
        idem_field_number(&fields, "other_namespaces", (int64_t)backlog.other_namespaces);
        idem_field_start(&fields, "held_keys");
    }
    putchar(request->json ? '[' : '\n');
    status = idem_outbox_list(request->bus, print_held, &(listing){ request, 0 }, &error);
    if (request->json)
        puts("]}");
    else if (backlog.other_namespaces > 0)
        idem_ctl_complain(IDEM_EXIT_OK,
                          "other namespaces have %llu more; name one with --namespace",
                          (unsigned long long)backlog.other_namespaces);
    return status == IDEM_OK ? IDEM_EXIT_OK : idem_ctl_fail(status, &error);
}

idem_exit idem_ctl_discard(const idem_ctl_request *request, idem_connection *connection)
{
    (void)connection;
    idem_error error;
    const idem_status status = idem_outbox_discard(request->bus, &request->identity.id, &error);
    if (status == IDEM_ERR_NOT_ABANDONED)
        return idem_ctl_complain(IDEM_EXIT_NO_RECORD, "%s, or be of another --namespace",
                                 error.message);
    if (status != IDEM_OK)
        return idem_ctl_fail(status, &error);
    puts(request->json ? "{\"discarded\":true}" : "discarded; the later events of its key go on");
    return IDEM_EXIT_OK;
}
