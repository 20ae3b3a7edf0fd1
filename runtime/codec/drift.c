#include "codec/drift.h"

#include <string.h>

static bool holds(const idem_drift *drift, idem_drift_side side, idem_bytes name)
{
    if (drift->counts[side] > IDEM_DRIFT_NAMES_MAX)
        return true;
    for (size_t i = 0; i < drift->counts[side]; i++) {
        const idem_bytes known = drift->names[side][i];
        if (known.size == name.size && memcmp(known.data, name.data, name.size) == 0)
            return true;
    }
    return false;
}

bool idem_drift_note(idem_drift *drift, idem_drift_side side, idem_bytes name)
{
    if (!holds(drift, side, name) && drift->counts[side]++ < IDEM_DRIFT_NAMES_MAX)
        drift->names[side][drift->counts[side] - 1] = name;
    return !holds(drift, side == IDEM_NAME_GONE ? IDEM_NAME_NEW : IDEM_NAME_GONE, name);
}
