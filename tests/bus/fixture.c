#include "fixture.h"

#include "bus/engine.h"

receipt result;
struct crowd crowd;

void set_up(void)
{
    bus = test_bus_open(NULL, (idem_bus_options){ 0 });
}

void tear_down(void)
{
    shared->let_go = true;
    idem_reply_free(&reply);
    for (int i = 0; i < CROWD_MAX; i++)
        idem_reply_free(&crowd.replies[i]);
    idem_bus_close(bus);
    bus = NULL;
}

void seem_quick(const char *command)
{
    idem_paces *paces = &bus->engine->paces;
    idem_pace_of(paces, idem_map_find(&commands_map, command)->name)->run_ns = 1;
    paces->round_trip_ns = IDEM_HORIZON_NS_MAX;
}

void crowd_gather(int size, behaviour *then)
{
    crowd.size = size;
    for (int i = 0; i < size; i++)
        crowd.cmds[i] = (charge){ text_of("%d", i), i, .then = then };
}

void crowd_submit(idem_loop *loop)
{
    crowd.unanswered = crowd.size;
    for (int i = 0; i < crowd.size; i++)
        EXPECT_STATUS(IDEM_OK, charge_submit(loop, &crowd.cmds[i], &crowd.results[i],
                                             &crowd.replies[i], count_down, &crowd.unanswered));
}

void crowd_dispatch(way how)
{
    idem_loop *loop;
    if (how == IN_A_BATCH) {
        charge_dispatch_many(bus, crowd.cmds, crowd.size, crowd.results, crowd.replies);
        return;
    }
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, NULL));
    crowd_submit(loop);
    run_loop_until_zero(loop, &crowd.unanswered);
    idem_loop_close(loop);
}

int crowd_count(idem_status status)
{
    int count = 0;
    for (int i = 0; i < crowd.size; i++)
        count += crowd.replies[i].status == status;
    return count;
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
    AWAIT(shared->held > held);
}
