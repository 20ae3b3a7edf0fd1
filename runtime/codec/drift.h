/* The field names in which a stored value and its type differ, across all of its structs. */
#pragma once

#include <idem/idem.h>

typedef enum idem_drift_side { IDEM_NAME_GONE, IDEM_NAME_NEW } idem_drift_side;

enum { IDEM_DRIFT_NAMES_MAX = 64 };

typedef struct idem_drift {
    size_t counts[2]; /* start at 0; past the limit, a side is taken to hold every name */
    idem_bytes names[2][IDEM_DRIFT_NAMES_MAX];
} idem_drift;

/* Note a name, which is not copied. False if it is on both sides: its field may have moved. */
bool idem_drift_note(idem_drift *drift, idem_drift_side side, idem_bytes name);
