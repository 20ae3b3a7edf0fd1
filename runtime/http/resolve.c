/* Giving a route's abandoned record its response. */
#include "base/options.h"
#include "bus/settlement.h"
#include "http/settings.h"
#include "http/stored.h"

idem_status idem_http_resolve(idem_http *http, const idem_digest *id,
                              const idem_http_response *response, idem_error *error)
{
    if (!http || !response)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the idem_http or the response is NULL");
    idem_http_response given;
    idem_arena memory = { 0 };
    idem_resolution resolution = { .kind = IDEM_RECORD_OF_HTTP };
    idem_status status =
        idem_options_read(&given, sizeof given, response, "idem_http_response", error);
    if (status == IDEM_OK)
        status =
            idem_http_response_by_hand(&http->options, given, &memory, &resolution.outcome, error);
    if (status == IDEM_OK)
        status = idem_settle(http->bus, id, &resolution, error);
    idem_arena_free(&memory);
    return status;
}
