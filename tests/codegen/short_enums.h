#pragma once
#include <idem/idem.h>

typedef enum { LOW = -2, HIGH = 100 } level;

typedef struct {
    level levels[3];
    enum { LARGE = 200 } size;
    char sign;
    IDEM_TAG(sign) union {
        IDEM_CASE('\xe9') int accented;
    };
} reading;

typedef struct IDEM_COMMAND {
    IDEM_KEY level level;
} measure;

IDEM_HANDLER IDEM_RERUN idem_status on_measure(idem_call *call, const measure *cmd,
                                               reading *result);
