#include "store/methods.h"

#include "base/options.h"

idem_status idem_methods_read(idem_store_methods *methods, const idem_store *store,
                              idem_error *error)
{
    const idem_status status = idem_options_read(
        methods, sizeof *methods, store ? store->methods : NULL, "idem_store_methods", error);
    if (status != IDEM_OK)
        return status;
    const char *lack = NULL;
    if (!methods->execute || !methods->close)
        lack = "`execute` and `close`";
    else if (!methods->connect != !methods->disconnect)
        lack = "both of `connect` and `disconnect`, or neither";
    else if (!methods->submit != !methods->collect || !methods->submit != !methods->descriptor ||
             !methods->submit != !methods->patience_ms)
        lack = "all of `submit`, `collect`, `descriptor` and `patience_ms`, or none";
    else if (methods->submit && !methods->connect)
        lack = "`connect` to go with `submit`";
    else if (methods->has_sent && !methods->submit)
        lack = "`submit` to go with `has_sent`";
    else if (!methods->begin != !methods->end)
        lack = "both of `begin` and `end`, or neither";
    else if (!methods->emit != !methods->read_outbox || !methods->emit != !methods->write_outbox ||
             !methods->emit != !methods->count_outbox)
        lack = "all of `emit`, `read_outbox`, `write_outbox` and `count_outbox`, or none";
    else if (methods->emit && !(methods->begin && methods->connect))
        lack = "`connect` and `begin` to go with `emit`";
    return lack ? idem_error_set(error, IDEM_ERR_ARGUMENT, "a store needs %s", lack) : IDEM_OK;
}
