/* The "; name=value" pairs of a Content-Type or a Content-Disposition. */
#pragma once

#include "http/text.h"

typedef struct idem_parameter {
    idem_span name;
    idem_span value; /* without its quotes */
} idem_parameter;

/*
 * Remove the next pair from `text`. When this returns false, `text` is empty unless it was
 * malformed. A backslash counts as malformed, since programs disagree on what it escapes.
 */
static inline bool idem_take_parameter(idem_span *text, idem_parameter *parameter)
{
    *text = idem_span_trim(*text);
    if (idem_span_is(*text, ";"))
        text->size = 0;
    if (!idem_span_starts(*text, ";"))
        return false;
    idem_span rest = idem_span_trim(idem_span_after(*text, 1));
    parameter->name = idem_span_take_token(&rest);
    if (parameter->name.size == 0 || !idem_span_starts(rest, "="))
        return false;

    if (idem_span_starts(rest, "=\"")) {
        rest = idem_span_after(rest, 2);
        if (!memchr(rest.at, '"', rest.size))
            return false;
        parameter->value = idem_span_cut(&rest, '"');
    } else {
        /* More than a token, since clients leave boundaries such as "--=_a/b" unquoted. */
        rest = idem_span_after(rest, 1);
        parameter->value = (idem_span){ rest.at, 0 };
        while (rest.size > 0 && !strchr(";,\" \t", rest.at[0])) {
            rest = idem_span_after(rest, 1);
            parameter->value.size++;
        }
    }
    if (memchr(parameter->value.at, '\\', parameter->value.size))
        return false;
    *text = rest;
    return true;
}
