#include "media.h"
#include "support/process.h"

#include <idem/http.h>

static void send_group(client *user, way how, dispatch *group, size_t count)
{
    if (group->asked.medium == MEDIUM_COMMAND)
        send_commands(user, how, group, count);
    else if (group->asked.medium == MEDIUM_HTTP)
        send_requests(user, how, group, count);
    else
        send_messages(user, group, count);
    for (size_t i = 0; i < count; i++)
        dispatch_join(&group[i]);
}

size_t client_dispatch(client *user, way how, request kind, size_t count)
{
    dispatch group[GROUP_MAX];
    REQUIRE(count > 0 && count <= GROUP_MAX);
    for (size_t i = 0; i < count; i++)
        group[i] = dispatch_of_kind(user, &user->dice, kind);
    send_group(user, how, group, count);

    size_t answered = 0;
    for (const dispatch *each = group; each < group + count; each++) {
        if (user->note_retry && each->status != IDEM_OK && each->status != IDEM_ERR_REJECTED)
            user->note_retry(each->asked.key);
        answered += each->status != IDEM_ERR_STORE;
    }
    return answered;
}

idem_status client_ask(client *user, request asked)
{
    dispatch only = dispatch_of(user, &user->dice, asked);
    send_group(user, WAY_BLOCKING, &only, 1);
    return only.status;
}

void client_close(client *user)
{
    idem_loop_close(user->loop);
    idem_http_close(user->http[false]);
    idem_http_close(user->http[true]);
    user->loop = NULL;
    user->http[false] = user->http[true] = NULL;
}
