/* Writing commands, and looking into hiredis's replies. Nothing here does I/O. */
#pragma once

#include "base/buffer.h"

#include <hiredis.h>

/* Commands that have yet to be sent. hiredis's formatter would triple the cost of a replay. */
typedef struct redis_output {
    idem_buffer bytes;
    size_t sent;
    uint64_t commands; /* how many were ever begun */
} redis_output;

/* Start a command. Exactly `words` words follow. */
void idem_redis_put_command(redis_output *output, size_t words);

/* One word from several pieces. */
void idem_redis_put_joined(redis_output *output, const idem_bytes pieces[], size_t count);

void idem_redis_put_word(redis_output *output, const void *data, size_t size);

static inline void idem_redis_put_text(redis_output *output, const char *text)
{
    idem_redis_put_word(output, text, strlen(text));
}

void idem_redis_put_number(redis_output *output, uint64_t number);

/* A whole command, from words that end with NULL. */
void idem_redis_put_words(redis_output *output, const char *const words[]);
#define REDIS_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static inline idem_bytes idem_redis_reply_bytes(const redisReply *reply)
{
    return (idem_bytes){ (const unsigned char *)reply->str, reply->len };
}

/* An array's element, if there is one of that type at `index`. `array` may be any reply or NULL. */
const redisReply *idem_redis_reply_at(const redisReply *array, size_t index, int type);

/* The string after `name` in an array of names and values, or "". */
const char *idem_redis_reply_field(const redisReply *array, const char *name);

/* Whether the reply is an error that starts with `code`, or a script's error that quotes one. */
bool idem_redis_reply_is_error(const redisReply *reply, const char *code);

/* What may be shown of a reply that was not wanted. Some errors repeat the command's arguments. */
idem_error idem_redis_error_text(const redisReply *reply);

/* The value of a line of INFO; "" if there is none. */
typedef struct redis_info_value {
    char text[48];
} redis_info_value;

redis_info_value idem_redis_info(const char *info, const char *name);
bool idem_redis_info_is(const char *info, const char *name, const char *value);
long long idem_redis_info_number(const char *info, const char *name);
