/* Asking the server of shop_server.h from a Criterion test. The first request opens it. */
#pragma once

#include "shop_server.h"
#include "support/check.h"

static inline void finish(void)
{
    idem_reply_free(&reply);
    shop_close();
}

static inline int start(const char *route, const char *headers, const char *body)
{
    if (!shop.bus)
        shop_open();
    return client_start(shop.port, route, headers, body);
}

static inline answer ask(const char *route, const char *headers, const char *body)
{
    return client_finish(start(route, headers, body));
}

static inline const char *numbered(int key)
{
    return text_of(ADA KEY("%d"), key);
}

/* Ask twice. The second answer must be the first again, marked as a replay. */
static inline const char *ask_twice(const char *route, const char *headers, const char *body,
                                    int status)
{
    const answer first = ask(route, headers, body);
    const answer second = ask(route, headers, body);
    cr_assert(first.status == status && second.status == status, "%s\n%s", first.text, second.text);
    LACKS(first.text, REPLAYED);
    CONTAINS(second.text, REPLAYED);
    cr_assert_str_eq(first.text + first.body_at, second.text + second.body_at);
    return text_of("%s", second.text);
}
