/* Gets a generated table for any struct, by making it the result of a command. */
#pragma once

#include <idem/idem.h>

#define HANDLE(command, result_type) \
    IDEM_HANDLER static inline idem_status handle_##command(idem_call *call, const command *cmd, \
                                                            result_type *result) \
    { \
        (void)call, (void)cmd, (void)result; \
        return IDEM_OK; \
    }

#define DESCRIBE(type) \
    typedef struct IDEM_COMMAND { \
        IDEM_KEY int key; \
    } get_##type; \
    HANDLE(get_##type, type)

#define TYPE_IN(map, type) (idem_map_find(&(map), "get_" #type)->result_type)
