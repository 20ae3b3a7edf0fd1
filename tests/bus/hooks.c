/* Middleware and the observer. */
#include "fixture.h"

#include <stdio.h>

TestSuite(hooks, .fini = tear_down);

static char trace[256];

static void note(const char *first, const char *second)
{
    size_t length = strlen(trace);
    snprintf(trace + length, sizeof trace - length, "%s%s ", first, second);
}

static idem_status enter(void *name, idem_call *call, void **state)
{
    *state = idem_format(call, "/%s", (char *)name);
    note(name, "");
    const charge *cmd = idem_call_payload(call);
    if (strcmp(idem_call_name(call), "charge") != 0 || strcmp(name, "auth") != 0 ||
        cmd->amount >= 0)
        return IDEM_OK;
    return cmd->amount == -1 ? idem_reject(call, 403, "not allowed") : IDEM_ERR_STORE;
}

static void leave(void *name, const idem_call *call, void *state, const idem_reply *ending)
{
    (void)name, (void)call;
    note(state, ending->status != IDEM_OK ? ":refused" : ending->replayed ? ":replayed" : "");
}

static void open_with_middleware(void)
{
    idem_middleware middleware[] = { { enter, leave, "trace" }, { 0 }, { enter, leave, "auth" } };
    bus =
        test_bus_open(NULL, (idem_bus_options){ .middleware = middleware, .middleware_count = 3 });
    memset(middleware, 0, sizeof middleware);
}

Test(hooks, middleware_wraps_every_dispatch_in_order)
{
    open_with_middleware();
    CHARGE("k");
    CHARGE("k");
    audit_dispatch(bus, &(audit){ 0 }, &result, &reply);
    cr_assert_str_eq(trace, "trace auth /auth /trace "
                            "trace auth /auth:replayed /trace:replayed "
                            "trace auth /auth /trace ");
}

Test(hooks, refusal_does_not_use_up_the_key)
{
    open_with_middleware();
    EXPECT_STATUS(IDEM_ERR_REJECTED, CHARGE("k", -1));
    CHECK(reply.error.code == 403 && !reply.recorded &&
          !strcmp(trace, "trace auth /trace:refused "));
    EXPECT_STATUS(IDEM_ERR_FAILED, CHARGE("k", -2));
    SAYS("middleware 3");
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 1));
    CHECK(shared->runs == 1);
}

static void observe(void *context, const idem_notice *notice)
{
    CHECK(context == trace && !strcmp(notice->name, "charge") && notice->attempt == 1);
    note(idem_notice_name(notice->kind), "");
}

static idem_status expect_context(idem_call *call, receipt *draft)
{
    return idem_context(call) == trace ? IDEM_OK : fail(call, draft);
}

Test(hooks, observer_hears_each_step)
{
    bus = test_bus_open(NULL, (idem_bus_options){ .observer = observe, .context = trace });
    CHARGE("a", .then = fail);
    CHARGE("a", .then = expect_context);
    CHARGE("a");
    CHARGE("a", 2);
    CHARGE("b", .then = abandon);
    cr_assert_str_eq(trace,
                     "started released started recorded replayed key_reused started abandoned ");
}
