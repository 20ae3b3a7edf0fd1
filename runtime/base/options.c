#include "base/options.h"

#include <string.h>

enum { PLAUSIBLE_SIZE_MAX = 4096 };

idem_status idem_options_read(void *options, size_t size, const void *given, const char *type_name,
                              idem_error *error)
{
    memset(options, 0, size);
    if (!given)
        return IDEM_OK;

    uint64_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    /* A struct that was zeroed instead of initialised must not have its settings dropped. */
    if (given_size == 0)
        given_size = size;
    if (given_size < sizeof given_size || given_size > PLAUSIBLE_SIZE_MAX ||
        given_size % sizeof(void *) != 0)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "%s.size is not a struct's size; was it initialised?", type_name);

    const unsigned char *const bytes = given;
    for (size_t i = size; i < given_size; i++)
        if (bytes[i] != 0)
            return idem_error_set(error, IDEM_ERR_ARGUMENT,
                                  "%s sets a field that this version of idem lacks", type_name);
    memcpy(options, given, given_size < size ? given_size : size);
    return IDEM_OK;
}

idem_status idem_options_settle(const idem_option_range ranges[], idem_error *error)
{
    for (const idem_option_range *range = ranges; range->name; range++) {
        /* Shown signed, since a huge value was most likely written as a negative one. */
        if (*range->value > range->max)
            return idem_error_set(error, IDEM_ERR_ARGUMENT, "%s is %lld; it must be from 0 to %lld",
                                  range->name, (long long)*range->value, (long long)range->max);
        if (*range->value == 0)
            *range->value = range->preset;
    }
    return IDEM_OK;
}
