#include "mock.h"

#include "support/fixture.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static void write_reply(FILE *out, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_STRING) {
        fprintf(out, "$%zu\r\n", (size_t)reply->len);
        fwrite(reply->str, 1, reply->len, out);
        fputs("\r\n", out);
    } else if (reply->type == REDIS_REPLY_ARRAY) {
        fprintf(out, "*%zu\r\n", reply->elements);
        for (size_t i = 0; i < reply->elements; i++)
            write_reply(out, reply->element[i]);
    } else if (reply->str) {
        fprintf(out, "%c%s\r\n", reply->type == REDIS_REPLY_ERROR ? '-' : '+', reply->str);
    } else if (reply->type == REDIS_REPLY_INTEGER) {
        fprintf(out, ":%lld\r\n", reply->integer);
    } else {
        fputs("$-1\r\n", out);
    }
}

/* Like the simplest proxies, it pays no heed to braces. */
static size_t shard_of(const mock_service *service, const char *key)
{
    size_t sum = 0;
    for (; *key; key++)
        sum += (unsigned char)*key;
    return service->shards[1] ? sum % 2 : 0;
}

static void answer(const mock_service *service, redisContext *shards[2], const redisReply *command,
                   FILE *out)
{
    const char *words[1024] = { "", "", "", "" };
    size_t sizes[1024];
    REQUIRE(command->elements <= 1024);
    for (size_t i = 0; i < command->elements; i++) {
        words[i] = command->element[i]->str;
        sizes[i] = command->element[i]->len;
    }
    const bool is_script = strncmp(words[0], "EVAL", 4) == 0;
    if (is_script && service->refuses_spread_keys && strtol(words[2], NULL, 10) > 1) {
        fputs("-CROSSSLOT Keys in request don't hash to the same slot\r\n", out);
        return;
    }
    if (service->full_error &&
        (strcmp(words[3], "NX") == 0 ||
         (is_script && command->elements > 4 && strcmp(words[4], "claim") == 0))) {
        fprintf(out, "-%s\r\n", service->full_error);
        return;
    }
    redisReply *const reply = redisCommandArgv(shards[shard_of(service, words[is_script ? 3 : 1])],
                                               (int)command->elements, words, sizes);
    if (!reply)
        _exit(0);
    if (service->role && strcmp(words[0], "INFO") == 0) {
        const char *const info = text_of("#\r\nrole:%s\r\n%s", service->role, reply->str);
        fprintf(out, "$%zu\r\n%s\r\n", strlen(info), info);
    } else {
        write_reply(out, reply);
    }
    freeReplyObject(reply);
}

static _Noreturn void serve(const mock_service *service, int client)
{
    redisContext *shards[2] = { NULL };
    for (size_t i = 0; i < 2 && service->shards[i]; i++)
        shards[i] = redisConnect("127.0.0.1", service->shards[i]->port);
    redisReader *const reader = redisReaderCreate();
    FILE *const out = fdopen(client, "w");
    char input[4096];
    for (ssize_t size; (size = recv(client, input, sizeof input, 0)) > 0; fflush(out)) {
        redisReaderFeed(reader, input, (size_t)size);
        for (void *command; redisReaderGetReply(reader, &command) == REDIS_OK && command;) {
            answer(service, shards, command, out);
            freeReplyObject(command);
        }
    }
    _exit(0);
}

const char *mock_start(mock_service service)
{
    int port;
    const int listener = test_listen(&port);
    if (test_fork() == 0) {
        signal(SIGCHLD, SIG_IGN);
        for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client))
            if (test_fork() == 0)
                serve(&service, client);
        _exit(0);
    }
    close(listener);
    return text_of("redis://127.0.0.1:%d", port);
}
