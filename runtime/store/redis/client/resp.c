#include "store/redis/client/resp.h"

#include <stdio.h>
#include <stdlib.h>

enum { DIGITS_MAX = 20, FRAME_MAX = DIGITS_MAX + sizeof "$\r\n\r\n" };

static unsigned char *write_digits(unsigned char *at, uint64_t number)
{
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        at++;
    unsigned char *const end = at + 1;
    do
        *at-- = (unsigned char)('0' + number % 10);
    while (number /= 10);
    return end;
}

static unsigned char *append(unsigned char *at, idem_bytes bytes)
{
    return bytes.size > 0 ? mempcpy(at, bytes.data, bytes.size) : at;
}

/* Write the start of a line such as "$12", with room for `extra` bytes more. NULL: no memory. */
static unsigned char *begin(redis_output *output, unsigned char type, size_t number, size_t extra)
{
    if (!idem_buffer_reserve(&output->bytes, FRAME_MAX + extra))
        return NULL;
    unsigned char *const at = output->bytes.data + output->bytes.size;
    *at = type;
    return write_digits(at + 1, number);
}

static unsigned char *end_line(redis_output *output, unsigned char *at)
{
    *at++ = '\r';
    *at++ = '\n';
    output->bytes.size = (size_t)(at - output->bytes.data);
    return at;
}

void idem_redis_put_command(redis_output *output, size_t words)
{
    output->commands++;
    unsigned char *const at = begin(output, '*', words, 0);
    if (at)
        end_line(output, at);
}

void idem_redis_put_joined(redis_output *output, const idem_bytes pieces[], size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    unsigned char *at = begin(output, '$', size, size);
    if (!at)
        return;
    at = end_line(output, at);
    for (size_t i = 0; i < count; i++)
        at = append(at, pieces[i]);
    end_line(output, at);
}

void idem_redis_put_word(redis_output *output, const void *data, size_t size)
{
    idem_redis_put_joined(output, &(idem_bytes){ data, size }, 1);
}

void idem_redis_put_number(redis_output *output, uint64_t number)
{
    unsigned char digits[DIGITS_MAX];
    idem_redis_put_word(output, digits, (size_t)(write_digits(digits, number) - digits));
}

void idem_redis_put_words(redis_output *output, const char *const words[])
{
    size_t count = 0;
    while (words[count])
        count++;
    idem_redis_put_command(output, count);
    for (size_t i = 0; i < count; i++)
        idem_redis_put_text(output, words[i]);
}

const redisReply *idem_redis_reply_at(const redisReply *array, size_t index, int type)
{
    const bool there = array && array->type == REDIS_REPLY_ARRAY && index < array->elements;
    return there && array->element[index]->type == type ? array->element[index] : NULL;
}

const char *idem_redis_reply_field(const redisReply *array, const char *name)
{
    const redisReply *label;
    for (size_t i = 0; (label = idem_redis_reply_at(array, i, REDIS_REPLY_STRING)); i += 2) {
        const redisReply *const value = idem_redis_reply_at(array, i + 1, REDIS_REPLY_STRING);
        if (value && strcmp(label->str, name) == 0)
            return value->str;
    }
    return "";
}

bool idem_redis_reply_is_error(const redisReply *reply, const char *code)
{
    /* Redis 6.2 wraps an error that a script meets: "ERR Error running script ...: -OOM ...". */
    static const char wrapper[] = "ERR Error running script";
    if (reply->type != REDIS_REPLY_ERROR)
        return false;
    const char *const wrapped =
        strncmp(reply->str, wrapper, strlen(wrapper)) == 0 ? strstr(reply->str, ": -") : NULL;
    return strncmp(wrapped ? wrapped + strlen(": -") : reply->str, code, strlen(code)) == 0;
}

idem_error idem_redis_error_text(const redisReply *reply)
{
    enum { SHOWN_MAX = 180 };
    const char *const text =
        reply->type == REDIS_REPLY_ERROR ? reply->str : "it gave an answer that makes no sense";
    const char *const arguments = strstr(text, ", with args");
    idem_error shown;
    idem_error_set(&shown, IDEM_ERR_STORE, "%.*s",
                   arguments && arguments - text < SHOWN_MAX ? (int)(arguments - text) : SHOWN_MAX,
                   text);
    return shown;
}

redis_info_value idem_redis_info(const char *info, const char *name)
{
    char label[64];
    snprintf(label, sizeof label, "\n%s:", name);
    const char *const line = strstr(info, label);
    const char *const text = line ? line + strlen(label) : "";
    redis_info_value value;
    snprintf(value.text, sizeof value.text, "%.*s", (int)strcspn(text, "\r\n"), text);
    return value;
}

bool idem_redis_info_is(const char *info, const char *name, const char *value)
{
    return strcmp(idem_redis_info(info, name).text, value) == 0;
}

long long idem_redis_info_number(const char *info, const char *name)
{
    return strtoll(idem_redis_info(info, name).text, NULL, 10);
}
