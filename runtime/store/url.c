#include "store/url.h"

#include "base/hex.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool idem_url_decode(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        const int byte = *in == '%' ? idem_percent_byte(in, SIZE_MAX) : (unsigned char)*in;
        if (byte <= 0)
            return false;
        in += *in == '%' ? 3 : 1;
        *out++ = (char)byte;
    }
    *out = '\0';
    return true;
}

bool idem_url_number(const char *text, uint64_t max, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return idem_is_digit(*text) && *end == '\0' && errno == 0 && *number <= max;
}

static idem_status refuse_unknown(const idem_url_parameter *parameters, size_t count,
                                  idem_error *error)
{
    idem_error_set(error, IDEM_ERR_ARGUMENT, "the store URL has an unknown parameter; it takes");
    for (size_t i = 0; error && i < count; i++)
        idem_error_set(error, IDEM_ERR_ARGUMENT, "%s%s %s", error->message, i > 0 ? "," : "",
                       parameters[i].name);
    return IDEM_ERR_ARGUMENT;
}

idem_status idem_url_parameters(char *query, idem_url_parameter *parameters, size_t count,
                                idem_error *error)
{
    while (query) {
        char *value = strsep(&query, "&");
        if (*value == '\0')
            continue;
        const char *const name = strsep(&value, "=");

        size_t i = 0;
        while (i < count && !idem_caseless_equal(name, parameters[i].name))
            i++;
        if (i == count)
            return refuse_unknown(parameters, count, error);

        const char *problem = NULL;
        if (parameters[i].value)
            problem = "is given twice";
        else if (!value || *value == '\0')
            problem = "has no value";
        else if (!idem_url_decode(value))
            problem = "has a bad percent-escape; write % as %25";
        if (problem)
            return idem_error_set(error, IDEM_ERR_ARGUMENT, "the store URL's parameter '%s' %s",
                                  parameters[i].name, problem);
        parameters[i].value = value;
    }
    return IDEM_OK;
}
