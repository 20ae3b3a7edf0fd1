/* service STORE-URL PORT: the routes of api.h, which answer with what they were given. */
#include "api.idem.h"

#include <idem/microhttpd.h>

#include <arpa/inet.h>
#include <msgpack.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int pack_flag(msgpack_packer *packer, const int *value)
{
    return *value ? msgpack_pack_true(packer) : msgpack_pack_nil(packer);
}

int unpack_flag(const msgpack_object *object, int *value, idem_arena *memory)
{
    (void)memory;
    *value = object->type != MSGPACK_OBJECT_NIL;
    return 0;
}

idem_status buy(idem_call *call, const purchase *cmd, bill *result)
{
    if (idem_http_request_header(idem_call_request(call), "X-Abandon"))
        return idem_abandon(call, 1, "cannot tell");
    *result = (bill){ cmd->basket, cmd->meta.usually };
    return IDEM_OK;
}

idem_status pay_back(idem_call *call, const refund *cmd)
{
    return cmd->number == 1 ? idem_reject(call, 409, "it has been paid back") : IDEM_OK;
}

void write_note(void *context, idem_http_exchange *exchange)
{
    (void)context, (void)exchange;
    abort(); /* the document does not have this route */
}

static const char *customer_of(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    return idem_http_request_header(exchange->request, "X-Customer");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    idem_http_options routes = IDEM_HTTP_OPTIONS_INIT;
    routes.routes = api_routes;
    routes.route_count = api_route_count;
    routes.scope = customer_of;
    idem_microhttpd_options listening = IDEM_MICROHTTPD_OPTIONS_INIT;
    listening.port = strtoul(argv[2], NULL, 10);
    struct sockaddr_in loopback = { .sin_family = AF_INET,
                                    .sin_port = htons((uint16_t)listening.port),
                                    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    listening.daemon_options =
        (const struct MHD_OptionItem[]){ { MHD_OPTION_SOCK_ADDR, 0, &loopback },
                                         { MHD_OPTION_END, 0, NULL } };

    idem_bus *bus;
    idem_http *http;
    idem_microhttpd *server;
    idem_error error;
    if (idem_bus_open(&bus, argv[1], NULL, &error) != IDEM_OK ||
        idem_http_open(&http, bus, &routes, &error) != IDEM_OK ||
        idem_microhttpd_open(&server, http, &listening, &error) != IDEM_OK) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    sigwait(&stop, &(int){ 0 });
    idem_microhttpd_close(server);
    idem_http_close(http);
    idem_bus_close(bus);
    return 0;
}
