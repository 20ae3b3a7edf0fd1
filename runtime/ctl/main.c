/* idemctl: looks into a store, and settles its records, for operators and their scripts. */
#include "ctl/ctl.h"
#include "ctl/input.h"
#include "ctl/output.h"
#include "store/memory/memory.h"
#include "store/open.h"

#include <errno.h>
#include <string.h>

static idem_exit run_on(idem_store *store, const idem_ctl_request *request)
{
    if (idem_memory_controls_of(store) && request->command != idem_ctl_check)
        return idem_ctl_complain(IDEM_EXIT_USAGE,
                                 "a memory: store's records are inside the process that opened "
                                 "it, where idemctl cannot reach them");
    const idem_store_methods *const methods = store->methods;
    if (!methods->connect)
        return request->command(request, &(idem_connection){ store });

    idem_connection *const connection = methods->connect(store);
    if (!connection)
        return idem_ctl_complain(IDEM_EXIT_FAULT, "out of memory");
    const idem_exit code = request->command(request, connection);
    methods->disconnect(connection, false);
    return code;
}

static idem_exit run(idem_ctl_request *request)
{
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.timeout_ms = request->timeout_ms;
    if (request->command == idem_ctl_outbox || request->command == idem_ctl_discard)
        options.name_space = request->address.name_space;
    idem_exit code = request->keys_file
                         ? idem_ctl_read_text(request, request->keys_file, "the file of seal keys",
                                              &options.seal_keys)
                         : IDEM_EXIT_OK;
    if (code != IDEM_EXIT_OK)
        return code;

    const idem_store_settings settings = { .timeout_ms = request->timeout_ms, .inspect = true };
    idem_store *store;
    idem_error error;
    idem_status status = idem_store_open(&store, request->url, &settings, &error);
    if (status == IDEM_OK)
        status = idem_bus_open_store(&request->bus, store, &options, &error);
    if (status != IDEM_OK)
        return idem_ctl_fail(status, &error);
    code = run_on(store, request);
    idem_bus_close(request->bus);
    return code;
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    idem_arena memory = { 0 };
    idem_ctl_request request = { .memory = &memory };
    idem_exit code = idem_ctl_read_arguments(&request, argc, argv);
    if (code == IDEM_EXIT_OK && request.command)
        code = run(&request);
    idem_arena_free(&memory);
    if (fflush(stdout) != 0 || ferror(stdout))
        code = idem_ctl_complain(IDEM_EXIT_FAULT, "cannot write the output: %s", strerror(errno));
    return (int)code;
}
