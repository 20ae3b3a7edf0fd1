/* Filling an idem_error. */
#pragma once

#include <idem/idem.h>

#include <stdarg.h>

void idem_error_vset(idem_error *error, int code, const char *format, va_list arguments)
    IDEM_PRINTF(3, 0);

static inline idem_status idem_error_no_memory(idem_error *error)
{
    idem_error_set(error, IDEM_ERR_MEMORY, "out of memory");
    return IDEM_ERR_MEMORY;
}

static inline void idem_error_clear(idem_error *error)
{
    if (error) {
        error->code = IDEM_OK;
        error->message[0] = '\0';
    }
}
