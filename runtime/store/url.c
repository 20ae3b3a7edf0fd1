#include "store/url.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool idem_url_decode(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++, out++) {
        *out = *in;
        if (*in != '%')
            continue;
        if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]))
            return false;
        *out = (char)strtol((const char[]){ in[1], in[2], '\0' }, NULL, 16);
        if (*out == '\0')
            return false;
        in += 2;
    }
    *out = '\0';
    return true;
}

bool idem_url_number(const char *text, uint64_t max, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && *end == '\0' && errno == 0 && *number <= max;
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
        while (i < count && strcasecmp(name, parameters[i].name) != 0)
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
