/* Reading a size-first struct that was compiled against another version of its header. */
#pragma once

#include <idem/idem.h>

/*
 * Copy `given`, which may be NULL, over `options`, zeroing what it lacks. It is refused if it
 * sets a field that this library does not know. `type_name` is for the message.
 */
idem_status idem_options_read(void *options, size_t size, const void *given, const char *type_name,
                              idem_error *error);

/* A numeric option: `preset` replaces 0, and a value over `max` is refused. */
typedef struct idem_option_range {
    const char *name;
    uint64_t *value;
    uint64_t preset;
    uint64_t max;
} idem_option_range;

/* The list ends with an entry that has no name. */
idem_status idem_options_settle(const idem_option_range ranges[], idem_error *error);
