#include "bus/resume.h"
#include "store/memory/memory.h"

#include <idem/testing.h>

static idem_memory_controls *controls_of(idem_bus *bus)
{
    return bus ? idem_memory_controls_of(bus->engine->store) : NULL;
}

idem_status idem_testing_advance_clock(idem_bus *bus, uint64_t ms)
{
    idem_memory_controls *const controls = controls_of(bus);
    if (!controls || ms > IDEM_DURATION_S_MAX * 1000)
        return IDEM_ERR_ARGUMENT;
    controls->clock_offset_ms += (int64_t)ms;
    size_t removed;
    return bus->engine->methods.purge(&(idem_connection){ bus->engine->store }, SIZE_MAX, &removed,
                                      NULL);
}

idem_status idem_testing_fail_store(idem_bus *bus, bool failing)
{
    idem_memory_controls *const controls = controls_of(bus);
    if (!controls)
        return IDEM_ERR_ARGUMENT;
    controls->failing = failing;
    return IDEM_OK;
}

idem_status idem_testing_crash_next(idem_bus *bus)
{
    idem_memory_controls *const controls = controls_of(bus);
    if (!controls)
        return IDEM_ERR_ARGUMENT;
    controls->crash_next = true;
    return IDEM_OK;
}

idem_status idem_testing_recover(idem_bus *bus, const idem_map *map, size_t *count,
                                 idem_error *error)
{
    return idem_resume_all(bus, map, count ? count : &(size_t){ 0 }, error);
}
