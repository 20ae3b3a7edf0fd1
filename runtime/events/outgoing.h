/* Turning events into messages. A message points into `memory`, and into what it was made from. */
#pragma once

#include <idem/events.h>

/* Its first two headers are its id and its type. `options` may be NULL. */
idem_status idem_outgoing_event(idem_message *message, const char *topic, const idem_event *event,
                                const void *payload, const idem_publish_options *options,
                                idem_arena *memory, idem_error *error);

idem_status idem_outgoing_raw(idem_message *message, const char *topic, idem_bytes value,
                              const idem_publish_options *options, idem_arena *memory,
                              idem_error *error);
