#include "store/redis/wire.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DIGITS_MAX = 20,
    FRAME_MAX = DIGITS_MAX + sizeof "$\r\n\r\n",
    BORROW_MIN = 65536, /* below this, copying costs less than a send() of its own */
    /* hiredis moves all that it has not parsed after each kilobyte, so it is fed in slices. */
    FEED_MAX = 16384,
    READER_KEPT_MAX = 2 << 20,
};

idem_bytes idem_redis_output_next(redis_output *output)
{
    const size_t sent = output->sent;
    if (sent == idem_redis_output_size(output)) {
        output->bytes.size = output->borrowed.size = output->borrowed_at = output->sent = 0;
        return (idem_bytes){ 0 };
    }
    if (sent < output->borrowed_at)
        return (idem_bytes){ output->bytes.data + sent, output->borrowed_at - sent };
    const size_t past = sent - output->borrowed_at;
    if (past < output->borrowed.size)
        return (idem_bytes){ output->borrowed.data + past, output->borrowed.size - past };
    const size_t start = sent - output->borrowed.size;
    return (idem_bytes){ output->bytes.data + start, output->bytes.size - start };
}

/* Writes backwards from `end`, and returns the first digit. */
static unsigned char *write_digits(unsigned char *end, uint64_t number)
{
    do
        *--end = (unsigned char)('0' + number % 10);
    while (number /= 10);
    return end;
}

static unsigned char *end_line(unsigned char *at)
{
    *at++ = '\r';
    *at++ = '\n';
    return at;
}

/* Write a line such as "$12", leaving room for `extra` bytes and a line end. NULL: no memory. */
static unsigned char *begin(redis_output *output, unsigned char type, size_t number, size_t extra)
{
    if (!idem_buffer_reserve(&output->bytes, FRAME_MAX + extra))
        return NULL;
    unsigned char *at = output->bytes.data + output->bytes.size;
    *at++ = type;
    for (size_t rest = number; rest >= 10; rest /= 10)
        at++;
    write_digits(++at, number);
    return end_line(at);
}

static void finish(redis_output *output, const unsigned char *end)
{
    output->bytes.size = (size_t)(end - output->bytes.data);
}

static unsigned char *append(unsigned char *at, const void *data, size_t size)
{
    return size > 0 ? mempcpy(at, data, size) : at;
}

void idem_redis_put_command(redis_output *output, size_t words)
{
    const unsigned char *const end = begin(output, '*', words, 0);
    if (end)
        finish(output, end);
}

void idem_redis_put_word(redis_output *output, const void *data, size_t size)
{
    unsigned char *const at = begin(output, '$', size, size);
    if (at)
        finish(output, end_line(append(at, data, size)));
}

void idem_redis_put_number(redis_output *output, uint64_t number)
{
    unsigned char digits[DIGITS_MAX];
    const unsigned char *const first = write_digits(digits + DIGITS_MAX, number);
    idem_redis_put_word(output, first, (size_t)(digits + DIGITS_MAX - first));
}

void idem_redis_put_value(redis_output *output, const redis_value *value)
{
    const idem_bytes tail = value->tail;
    const bool borrow = tail.size >= BORROW_MIN && output->borrowed.size == 0;
    const size_t copied = borrow ? 0 : tail.size;
    unsigned char *at = begin(output, '$', value->head_size + tail.size, value->head_size + copied);
    if (!at)
        return;
    at = append(append(at, value->head, value->head_size), tail.data, copied);
    if (borrow) {
        output->borrowed = tail;
        output->borrowed_at = (size_t)(at - output->bytes.data);
    }
    finish(output, end_line(at));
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

/*
 * A claim's answer is a string or nil. Those are handled where they lie in the reader's buffer,
 * which saves two allocations and a copy of the outcome; this stands in for them.
 */
static char handled;

static void *handle_in_place(const redisReadTask *task, const redisReply *reply)
{
    const redis_input *const input = task->privdata;
    input->handle(input->link, reply);
    return &handled;
}

static void *create_string(const redisReadTask *task, char *text, size_t size)
{
    const redis_input *const input = task->privdata;
    if (task->parent)
        return input->usual->createString(task, text, size);
    text[size] = '\0'; /* over its line end */
    return handle_in_place(task, &(redisReply){ .type = task->type, .str = text, .len = size });
}

static void *create_nil(const redisReadTask *task)
{
    const redis_input *const input = task->privdata;
    return task->parent ? input->usual->createNil(task)
                        : handle_in_place(task, &(redisReply){ .type = REDIS_REPLY_NIL });
}

static void free_reply(void *reply)
{
    if (reply != &handled)
        freeReplyObject(reply);
}

bool idem_redis_input_open(redis_input *input, redis_reply_handler *handle, redis_link *link)
{
    redisReader *const reader = redisReaderCreate();
    if (!reader)
        return false;
    *input =
        (redis_input){ malloc(REDIS_INBOX_BYTES), reader, *reader->fn, reader->fn, handle, link };
    input->functions.createString = create_string;
    input->functions.createNil = create_nil;
    input->functions.freeObject = free_reply;
    reader->fn = &input->functions;
    reader->privdata = input;
    reader->maxbuf = READER_KEPT_MAX;
    return input->inbox != NULL;
}

void idem_redis_input_close(redis_input *input)
{
    if (input->reader)
        redisReaderFree(input->reader);
    free(input->inbox);
    *input = (redis_input){ 0 };
}

static bool handle_replies(redis_input *input)
{
    redisReader *const reader = input->reader;
    while (reader->pos < reader->len) {
        void *reply;
        if (redisReaderGetReply(reader, &reply) != REDIS_OK)
            return false;
        if (!reply)
            break;
        if (reply != &handled)
            input->handle(input->link, reply);
        free_reply(reply);
    }
    return true;
}

const char *idem_redis_input_feed(redis_input *input, size_t size)
{
    for (size_t fed = 0; fed < size; fed += FEED_MAX) {
        const size_t slice = size - fed < FEED_MAX ? size - fed : FEED_MAX;
        if (redisReaderFeed(input->reader, input->inbox + fed, slice) != REDIS_OK ||
            !handle_replies(input))
            return input->reader->err == REDIS_ERR_PROTOCOL ? "it does not speak Redis's protocol"
                                                            : "out of memory";
    }
    return NULL;
}

const redisReply *idem_redis_reply_at(const redisReply *array, size_t index, int type)
{
    const bool there = array && array->type == REDIS_REPLY_ARRAY && index < array->elements;
    return there && array->element[index]->type == type ? array->element[index] : NULL;
}

const redisReply *idem_redis_reply_field(const redisReply *array, const char *name, int type)
{
    const redisReply *label;
    for (size_t i = 0; (label = idem_redis_reply_at(array, i, REDIS_REPLY_STRING)); i += 2)
        if (strcmp(label->str, name) == 0)
            return idem_redis_reply_at(array, i + 1, type);
    return NULL;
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

int idem_redis_error_length(const redisReply *reply)
{
    enum { SHOWN_MAX = 180 };
    const char *const arguments = strstr(reply->str, ", with args");
    const size_t length = arguments ? (size_t)(arguments - reply->str) : reply->len;
    return length < SHOWN_MAX ? (int)length : SHOWN_MAX;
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
