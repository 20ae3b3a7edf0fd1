#include "store/redis/client/sentinel.h"

void idem_redis_sentinel_ask(redis_connection *connection)
{
    const redis_options *const options = &connection->poller->shared->options;
    redis_output *const output = &connection->output;
    idem_redis_put_words(output,
                         REDIS_WORDS("SENTINEL", "get-master-addr-by-name", options->service));
}

bool idem_redis_sentinel_read(redis_connection *connection, const redisReply *reply,
                              redis_opinion *opinion)
{
    const redisReply *const host = idem_redis_reply_at(reply, 0, REDIS_REPLY_STRING);
    const redisReply *const port = idem_redis_reply_at(reply, 1, REDIS_REPLY_STRING);
    if (reply->type == REDIS_REPLY_ERROR)
        idem_redis_connection_fail(connection, "cannot ask it for the primary: %s",
                                   idem_redis_error_text(reply).message);
    else if (!host || !port || !idem_redis_address_read(&opinion->primary, host->str, port->str))
        idem_redis_connection_fail(connection, "it knows no primary by the name in the URL");
    return connection->state == REDIS_OPEN;
}

static bool backs(const redis_opinion *const opinions[], size_t index, const redis_address *primary)
{
    return idem_redis_address_equal(&opinions[index]->primary, primary);
}

static size_t votes_for(const redis_opinion *const opinions[], size_t count,
                        const redis_address *primary)
{
    size_t votes = 0;
    for (size_t i = 0; i < count; i++)
        votes += backs(opinions, i, primary);
    return votes;
}

const redis_address *idem_redis_sentinels_primary(const redis_opinion *const opinions[],
                                                  size_t count, const redis_address *current)
{
    const redis_address *best = current ? current : &opinions[0]->primary;
    for (size_t i = 0; i < count; i++)
        if (votes_for(opinions, count, &opinions[i]->primary) > votes_for(opinions, count, best))
            best = &opinions[i]->primary;
    return best;
}
