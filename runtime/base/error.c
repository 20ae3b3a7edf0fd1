#include "base/error.h"

#include <stdio.h>
#include <string.h>

const char *idem_status_name(idem_status status)
{
#define NAME(name) #name,
    static const char *const names[] = { IDEM_STATUSES(NAME) };
#undef NAME
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "(not an idem_status)";
}

/* The longest prefix of a text that was cut at `length` which ends on a whole UTF-8 character. */
static size_t whole_characters(const char *text, size_t length)
{
    size_t start = length - 1;
    while (length - start < 4 && ((unsigned char)text[start] & 0xc0U) == 0x80)
        start--;
    const unsigned char lead = (unsigned char)text[start];
    const size_t needed = 1U + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
    return length - start < needed ? start : length;
}

void idem_error_vset(idem_error *error, int code, const char *format, va_list arguments)
{
    if (!error)
        return;
    /* An argument may be the message that this one replaces. */
    char message[sizeof error->message] = "";
    if (format && vsnprintf(message, sizeof message, format, arguments) >= (int)sizeof message)
        message[whole_characters(message, sizeof message - 1)] = '\0';
    error->code = code;
    memcpy(error->message, message, sizeof message);
}

idem_status idem_error_set(idem_error *error, idem_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    idem_error_vset(error, (int)status, format, arguments);
    va_end(arguments);
    return status;
}
