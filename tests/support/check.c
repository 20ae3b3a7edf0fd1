#include "support/check.h"

idem_bus *bus;
idem_reply reply = IDEM_REPLY_INIT;
idem_error error;

void reopen_bus(const char *url, idem_bus_options options)
{
    idem_bus_close(bus);
    bus = test_bus_open(url, options);
}

void test_check(const char *file, int line, bool holds, const char *what)
{
    cr_assert(holds, "%s:%d: %s (reply: \"%s\"; error: \"%s\")", file, line, what,
              reply.error.message, error.message);
}

void test_check_status(const char *file, int line, idem_status wanted, idem_status status)
{
    if (status != wanted)
        test_check(file, line, false,
                   text_of("%s, not %s", idem_status_name(status), idem_status_name(wanted)));
}

void test_check_part(const char *file, int line, const char *text, const char *part, bool wanted)
{
    cr_assert((strstr(text, part) != NULL) == wanted, "%s:%d: \"%s\" is %s:\n%s", file, line, part,
              wanted ? "not in" : "in", text);
}
