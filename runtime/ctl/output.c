#include "ctl/output.h"

#include "base/json.h"
#include "ctl/json.h"

#include <idem/events.h>

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

idem_exit idem_ctl_complain(idem_exit code, const char *format, ...)
{
    char message[2 * sizeof(idem_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    /* It may quote a server. */
    fputs("idemctl: ", stderr);
    idem_json_readable(stderr, message);
    fputc('\n', stderr);
    return code;
}

idem_exit idem_ctl_fail(idem_status status, const idem_error *error)
{
    const bool lacks_key = strstr(error->message, "not among the seal keys") != NULL;
    return idem_ctl_complain(status == IDEM_ERR_ARGUMENT ? IDEM_EXIT_USAGE : IDEM_EXIT_FAULT,
                             "%s%s", error->message,
                             lacks_key ? "; give the service's keys with --seal-keys FILE" : "");
}

void idem_field_start(idem_fields *fields, const char *key)
{
    enum { LABEL_WIDTH = 13 };
    const bool first = fields->count++ == 0;
    if (fields->json) {
        fputs_unlocked(first ? "{\"" : ",\"", stdout);
        fputs_unlocked(key, stdout);
        fputs_unlocked("\":", stdout);
        return;
    }
    if (!first)
        putchar('\n');
    const char *const unit = strstr(key, "_ms");
    const size_t length = unit ? (size_t)(unit - key) : strlen(key);
    for (size_t i = 0; i < LABEL_WIDTH; i++)
        putchar(i < length && key[i] != '_' ? key[i] : ' ');
}

void idem_field_text(idem_fields *fields, const char *key, const char *text)
{
    idem_field_start(fields, key);
    if (fields->json)
        idem_json_write_string(stdout, idem_text(text));
    else
        idem_json_readable(stdout, text);
}

void idem_field_hex(idem_fields *fields, const char *key, idem_bytes bytes)
{
    const char *const quote = fields->json ? "\"" : "";
    idem_field_start(fields, key);
    fputs_unlocked(quote, stdout);
    idem_json_hex(bytes);
    fputs_unlocked(quote, stdout);
}

void idem_field_number(idem_fields *fields, const char *key, int64_t number)
{
    idem_field_start(fields, key);
    printf("%" PRId64, number);
}

void idem_field_msgpack(idem_fields *fields, const char *key, idem_bytes packed)
{
    if (packed.size == 0)
        return;
    idem_field_start(fields, key);
    idem_json_msgpack(packed);
}

void idem_field_duration(idem_fields *fields, const char *key, int64_t duration_ms)
{
    if (fields->json)
        idem_field_number(fields, key, duration_ms);
    else
        idem_field_text(fields, key, idem_duration(duration_ms).text);
}

void idem_fields_end(const idem_fields *fields)
{
    if (fields->json)
        putchar('}');
}

idem_duration_text idem_duration(int64_t duration_ms)
{
    enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    static const struct {
        int64_t ms;
        char symbol;
    } units[] = { { DAY, 'd' }, { HOUR, 'h' }, { MINUTE, 'm' }, { SECOND, 's' } };

    idem_duration_text out;
    if (duration_ms < MINUTE) {
        snprintf(out.text, sizeof out.text, "%.1fs", (double)duration_ms / SECOND);
        return out;
    }
    size_t i = 0;
    while (duration_ms < units[i].ms)
        i++;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%c %d%c", duration_ms / units[i].ms,
             units[i].symbol, (int)(duration_ms % units[i].ms / units[i + 1].ms),
             units[i + 1].symbol);
    return out;
}
