#include "fixture.h"

#include "bus/engine.h"

idem_bus *bus;
idem_reply reply = IDEM_REPLY_INIT;
receipt result;

void set_up(void)
{
    bus = open_bus((idem_bus_options){ 0 });
}

void tear_down(void)
{
    shared->let_go = true;
    idem_reply_free(&reply);
    idem_bus_close(bus);
    bus = NULL;
}

void seem_quick(const char *command)
{
    idem_paces *paces = &bus->engine->paces;
    idem_pace_of(paces, idem_map_find(&commands_map, command)->name)->run_ns = 1;
    paces->round_trip_ns = IDEM_HORIZON_NS_MAX;
}

void reopen(idem_bus_options options)
{
    idem_bus_close(bus);
    bus = open_bus(options);
}

void check(bool holds, const char *file, int line, const char *what)
{
    cr_assert(holds, "%s:%d: %s (last message: %s)", file, line, what, reply.error.message);
}

void check_status(idem_status status, idem_status wanted, const char *file, int line)
{
    cr_assert_eq(status, wanted, "%s:%d: %s, not %s (last message: %s)", file, line,
                 idem_status_name(status), idem_status_name(wanted), reply.error.message);
}

static void *dispatch(void *argument)
{
    background *caller = argument;
    charge_dispatch(caller->bus, &caller->cmd, &caller->result, &caller->reply);
    idem_reply_free(&caller->reply);
    return NULL;
}

void start(background *caller, idem_bus *on, charge cmd)
{
    *caller = (background){ .bus = on, .cmd = cmd, .reply = IDEM_REPLY_INIT };
    REQUIRE(pthread_create(&caller->thread, NULL, dispatch, caller) == 0);
}

idem_status finish(background *caller)
{
    shared->let_go = true;
    pthread_join(caller->thread, NULL);
    return caller->reply.status;
}

void start_and_hold(background *caller, charge cmd)
{
    int held = shared->held;
    start(caller, bus, cmd);
    EVENTUALLY(shared->held > held);
}
