/* The pieces of URL syntax that stores share. They work in place, on a copy of the URL. */
#pragma once

#include <idem/idem.h>

/* Undo percent-encoding. False for a stray '%' or an encoded NUL. */
bool idem_url_decode(char *text);

/* Read a whole decimal number from 0 to `max`. */
bool idem_url_number(const char *text, uint64_t max, uint64_t *number);

typedef struct idem_url_parameter {
    const char *name;
    const char *value; /* decoded; NULL if the URL does not give it */
} idem_url_parameter;

/*
 * Fill `parameters` from `query`, the text after '?', or NULL. Names match in any letter case.
 * An unknown or repeated one is refused without being quoted, as it may be part of a password.
 */
idem_status idem_url_parameters(char *query, idem_url_parameter *parameters, size_t count,
                                idem_error *error);
