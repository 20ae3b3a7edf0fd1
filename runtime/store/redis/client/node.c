#include "store/redis/client/node.h"

/* What Redis reads at a time. It works on one such part while the next is being written. */
enum { SEND_BYTES = 16384 };

void idem_redis_node_share(redis_node *node, redis_request *first, redis_request *other)
{
    idem_redis_request_move(other, &node->sent, node);
    first->sharers++;
}

static void probe_if_due(redis_node *node, int64_t now_ms)
{
    if (now_ms >= node->probe.due_ms && !node->probe.unanswered)
        idem_redis_probe_write(&node->probe, &node->connection, &node->facts, now_ms);
}

/* A probe goes ahead of the command, so its facts are in by the time of the reply. */
static void write_command(redis_node *node, redis_request *first, int64_t now_ms)
{
    redis_output *const output = &node->connection.output;
    probe_if_due(node, now_ms);
    if (first->asking)
        idem_redis_put_words(output, REDIS_WORDS("ASKING"));
    idem_redis_request_move(first, &node->sent, node);
    first->sharers = 1;
    first->methods->write(first, node);
    first->command = output->commands;
    first->asking = false;
}

static void send_waiting(redis_node *node, int64_t now_ms)
{
    redis_connection *const connection = &node->connection;
    const idem_buffer *const unsent = &connection->output.bytes;
    while (connection->state == REDIS_OPEN && unsent->size == 0 && !TAILQ_EMPTY(&node->waiting)) {
        redis_request *first;
        while (unsent->size < SEND_BYTES && (first = TAILQ_FIRST(&node->waiting)))
            if (!first->methods->admit || first->methods->admit(first, node))
                write_command(node, first, now_ms);
        idem_redis_connection_flush(connection);
    }
}

static bool wants_to_dial(const redis_node *node)
{
    return node->connection.state == REDIS_CLOSED &&
           (node->dials_early || !TAILQ_EMPTY(&node->waiting));
}

void idem_redis_node_process(redis_node *node, int64_t now_ms)
{
    redis_connection *const connection = &node->connection;
    if (connection->state == REDIS_OPEN && connection->established) {
        node->down_since_ms = 0;
        send_waiting(node, now_ms);
        /* A replica that holds up the barrier may have been declared down by now. */
        if (!TAILQ_EMPTY(&node->barrier.waiting)) {
            probe_if_due(node, now_ms);
            idem_redis_connection_flush(connection);
        }
    } else if (connection->state == REDIS_OPEN && !node->probe.unanswered) {
        idem_redis_probe_write(&node->probe, connection, &node->facts, now_ms);
        idem_redis_connection_ask(connection, now_ms);
    } else if (wants_to_dial(node) && now_ms >= connection->due_ms) {
        node->dials_early = node->has_script = false;
        node->probe.unanswered = 0;
        idem_redis_connection_dial(connection, now_ms);
    }
}

int64_t idem_redis_node_due_ms(const redis_node *node)
{
    return wants_to_dial(node) ? node->connection.due_ms : INT64_MAX;
}
