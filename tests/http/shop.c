#include "shop_server.h"

#include <arpa/inet.h>
#include <pthread.h>

shop_server shop;

static bool is(const char *item, const char *word)
{
    return item && strcmp(item, word) == 0;
}

static int run(const char *item)
{
    char thread[16];
    pthread_getname_np(pthread_self(), thread, sizeof thread);
    shop.on_worker = is(thread, "idem-worker");
    const int number = ++shop.runs;
    if (is(item, "slow")) {
        shop.waiting++;
        AWAIT(shop.let_go);
    }
    return number;
}

static idem_status confirm(idem_call *call, const char *item, receipt *result)
{
    result->number = run(item);
    idem_call_add_header(call, "Location", idem_format(call, "/orders/%d", result->number));
    result->note = idem_call_request(call) ? "asked" : "direct";
    return IDEM_OK;
}

idem_status take_order(idem_call *call, const order *cmd, receipt *result)
{
    confirm(call, cmd->item, result);
    const idem_http_request *const request = idem_call_request(call);
    if (is(cmd->item, "echo")) {
        result->note = idem_format(call, "%s %s %d %s %s", cmd->customer, cmd->request_id,
                                   (int)cmd->shop, idem_http_request_header(request, "X-Gift"),
                                   (const char *)request->context);
    } else if (is(cmd->item, "headers")) {
        REQUIRE(idem_call_add_header(call, "Set-Cookie", "seen=1"));
        REQUIRE(idem_call_add_header(call, "Link", "<a>"));
        REQUIRE(idem_call_add_header(call, "Link", "<b>"));
        REQUIRE(!idem_call_add_header(call, "Link", "<c>\r\nX-Split: 1"));
        REQUIRE(!idem_call_add_header(call, "No Token", "1"));
        REQUIRE(!idem_call_add_header(call, "content-length", "1"));
        REQUIRE(!idem_call_add_header(call, "Link", NULL));
    } else if (is(cmd->item, "long")) {
        for (int i = 0; i < 40; i++)
            idem_call_add_header(call, "Link", idem_format(call, "<%0*d>", cmd->code, i));
    } else if (is(cmd->item, "defer")) {
        const idem_status later = idem_defer(call);
        shop.deferred = call;
        return later;
    } else if (is(cmd->item, "reject")) {
        return idem_reject(call, cmd->code, "no \"tea\"\n\xff");
    } else if (is(cmd->item, "fail")) {
        return idem_fail(call, cmd->code, "the table is locked");
    } else if (is(cmd->item, "abandon")) {
        return idem_abandon(call, 400, "the line dropped");
    }
    return IDEM_OK;
}

idem_status take_ping(idem_call *call, const ping *cmd)
{
    run(NULL);
    idem_call_add_header(call, "X-Account", idem_format(call, "%u", cmd->account));
    return IDEM_OK;
}

idem_status pay(idem_call *call, const payout *cmd, receipt *result)
{
    confirm(call, cmd->wish.item, result);
    return idem_attempt(call) == 1 ? idem_abandon(call, 0, "the line dropped") : IDEM_OK;
}

idem_status ask_bank(idem_call *call, const payout *cmd, receipt *result)
{
    idem_call_add_header(call, "Location", "/found");
    result->note = idem_call_request(call) ? "asked" : "recovered";
    return is(cmd->wish.item, "unpaid") ? idem_fail(call, 0, "not paid") : IDEM_OK;
}

idem_status remind(idem_call *call, const reminder *cmd)
{
    return run(cmd->wish.item) == 2 ? idem_abandon(call, 0, "the line dropped")
                                    : idem_fail(call, 0, "no line");
}

idem_status ship(idem_call *call, const shipment *cmd, receipt *result)
{
    confirm(call, cmd->wish.item, result);
    return idem_attempt(call) == 1 ? idem_fail(call, 0, "no van") : IDEM_OK;
}

idem_status book(idem_call *call, const booking *cmd, receipt *result)
{
    const debit step = { idem_derive_key(call, "debit") };
    REQUIRE(debit_dispatch(idem_call_bus(call), &step, idem_call_reply(call)) == IDEM_OK);
    confirm(call, cmd->wish.item, result);
    REQUIRE(booked_emit(call, "bookings", &(booked){ result->number }, NULL) == IDEM_OK);
    return is(cmd->wish.item, "fail once") && result->number == 1 ? idem_fail(call, 0, "full")
                                                                  : IDEM_OK;
}

idem_status take_debit(idem_call *call, const debit *cmd)
{
    (void)cmd;
    REQUIRE(!idem_call_request(call));
    shop.debits++;
    return IDEM_OK;
}

void by_hand(void *context, idem_http_exchange *exchange)
{
    REQUIRE(context == &shop);
    run(exchange->request->body_size > 0 ? "slow" : NULL);
    idem_http_finish(exchange, &(idem_http_response){ .status = 202 });
}

/* The server */

static const char *customer_of(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    return idem_http_request_header(exchange->request, "X-Customer");
}

static void observe(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    shop.outcome = exchange->outcome;
}

static bool authenticate(void *context, struct MHD_Connection *connection,
                         const idem_http_route *route, void **state)
{
    (void)context, (void)connection, (void)route;
    static char role[] = "clerk";
    *state = role;
    return true;
}

bool shop_has_transactions(void)
{
    return strstr(test_store_url(), "sqlite:") || strstr(test_store_url(), "postgres");
}

void shop_open(void)
{
    idem_http_route routes[shop_route_count];
    idem_http_options options = shop.options;
    for (const idem_http_route *each = shop_routes; each < shop_routes + shop_route_count; each++)
        if (!each->binding || !each->binding->command->transactional ||
            (shop_has_transactions() && each->binding->command != &idem_command_debit))
            routes[options.route_count++] = *each;
    options.routes = routes;
    options.context = &shop;
    options.scope = customer_of;
    options.observer = observe;

    struct sockaddr_in loopback = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    idem_microhttpd_options listening = shop.listening;
    listening.authenticator = authenticate;
    listening.daemon_options = (struct MHD_OptionItem[2]){ { MHD_OPTION_SOCK_ADDR, 0, &loopback } };
    shop.bus = test_bus_open(NULL, shop.bus_options);
    REQUIRE(idem_http_open(&shop.http, shop.bus, &options, NULL) == IDEM_OK);
    REQUIRE(idem_microhttpd_open(&shop.server, shop.http, &listening, NULL) == IDEM_OK);
    shop.port = idem_microhttpd_port(shop.server);
}

void shop_close(void)
{
    shop.let_go = true;
    idem_microhttpd_close(shop.server);
    idem_http_close(shop.http);
    idem_bus_close(shop.bus);
}
