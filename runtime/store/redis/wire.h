/* Commands and replies in Redis's protocol, RESP2. Nothing here does I/O. */
#pragma once

#include "base/buffer.h"
#include "store/redis/layout.h"

#include <hiredis.h>

/* Commands that have yet to be sent. One large outcome may be borrowed instead of copied. */
typedef struct redis_output {
    idem_buffer bytes;
    idem_bytes borrowed;
    size_t borrowed_at; /* its place among `bytes` */
    size_t sent;
} redis_output;

static inline size_t idem_redis_output_size(const redis_output *output)
{
    return output->bytes.size + output->borrowed.size;
}

/* The next run of unsent bytes; empty once all are sent, when the output starts afresh. */
idem_bytes idem_redis_output_next(redis_output *output);

/* Start a command. Exactly `words` words follow. */
void idem_redis_put_command(redis_output *output, size_t words);
void idem_redis_put_word(redis_output *output, const void *data, size_t size);
void idem_redis_put_number(redis_output *output, uint64_t number);

static inline void idem_redis_put_text(redis_output *output, const char *text)
{
    idem_redis_put_word(output, text, strlen(text));
}

/* If this borrows the value's tail, that must last until it is sent. */
void idem_redis_put_value(redis_output *output, const redis_value *value);

/* A whole command, from words that end with NULL. */
void idem_redis_put_words(redis_output *output, const char *const words[]);

typedef struct redis_link redis_link;

/* The reply is valid during the call, which must not close the input. */
typedef void redis_reply_handler(redis_link *link, const redisReply *reply);

enum { REDIS_INBOX_BYTES = 65536 };

/* It must not move while it is open. */
typedef struct redis_input {
    char *inbox; /* where to receive */
    redisReader *reader;
    redisReplyObjectFunctions functions;
    const redisReplyObjectFunctions *usual;
    redis_reply_handler *handle;
    redis_link *link;
} redis_input;

bool idem_redis_input_open(redis_input *input, redis_reply_handler *handle, redis_link *link);
void idem_redis_input_close(redis_input *input);

/* Handle each reply that the inbox's first `size` bytes complete. Returns what went wrong, or NULL.
 */
const char *idem_redis_input_feed(redis_input *input, size_t size);

static inline idem_bytes idem_redis_reply_bytes(const redisReply *reply)
{
    return (idem_bytes){ (const unsigned char *)reply->str, reply->len };
}

/* An array's element, if there is one of that type at `index`. `array` may be any reply or NULL. */
const redisReply *idem_redis_reply_at(const redisReply *array, size_t index, int type);

/* What follows the string `name` in an array of names and values, or NULL. */
const redisReply *idem_redis_reply_field(const redisReply *array, const char *name, int type);

/* Whether the reply is an error that starts with `code`, or a script's error that quotes one. */
bool idem_redis_reply_is_error(const redisReply *reply, const char *code);

/* How much of an error may be shown. Some go on to repeat the command's arguments. */
int idem_redis_error_length(const redisReply *reply);

/* The value of a line of INFO; "" if there is none. */
typedef struct redis_info_value {
    char text[32];
} redis_info_value;

redis_info_value idem_redis_info(const char *info, const char *name);
