/*
 * What callers, handlers and the store were seen to do, in one order. Any thread or forked child
 * may add to it, and may be killed while it does. An event is known by its number, from 1.
 */
#pragma once

#include <idem/idem.h>

#include <stdatomic.h>
#include <stdio.h>

typedef enum event_kind {
    EVENT_TORN,     /* its writer was killed */
    EVENT_CALL,     /* a dispatch or a request begins, or a message is published */
    EVENT_CLAIM,    /* the store has granted the key */
    EVENT_RENEWAL,  /* the store has renewed that claim */
    EVENT_RUN,      /* the handler begins; its outcome is this event's number */
    EVENT_RAN,      /* the handler ends */
    EVENT_END,      /* the store has acknowledged the end of a claim's transaction or savepoint */
    EVENT_COMMIT,   /* a transactional run's writes are in the database */
    EVENT_NOTICE,   /* a bus tells its observer that an outcome is recorded */
    EVENT_REPLY,    /* the dispatch or the request has ended */
    EVENT_CONSUMED, /* the message's offset is committed; with an error, it is a dead letter */
    EVENT_FORGET,   /* an operator has seen the key's record, and wants it gone */
    EVENT_OUTAGE,   /* nobody can reach the store from here... */
    EVENT_RECOVERY, /* ...to here */
} event_kind;

/* A key belongs to one of them. */
typedef enum medium { MEDIUM_COMMAND, MEDIUM_HTTP, MEDIUM_EVENT, MEDIA } medium;

typedef enum ending {
    ENDING_RESULT,
    ENDING_REJECTION,
    ENDING_FAILURE,
    ENDING_ABANDON, /* the handler says that it cannot tell, or its request is dropped */
    ENDING_STRAY,   /* it passes on the status of a nested dispatch */
    ENDINGS,
} ending;

typedef struct request {
    uint32_t key;
    uint32_t payload; /* below 32 */
    uint32_t ttl_ms;
    uint32_t lease_ms;
    uint32_t parent; /* the EVENT_RUN of the handler that dispatches it, or 0 */
    medium medium;
    bool rerun;
    bool transactional;
} request;

typedef struct event {
    event_kind kind;
    uint32_t key;   /* needed only without a `call` */
    uint32_t call;  /* the EVENT_CALL that it belongs to; the store knows of none */
    uint32_t claim; /* the EVENT_CLAIM that is renewed, used by a run, or ended */
    uint32_t run;   /* the EVENT_RUN that has ended or committed, or whose outcome a reply holds */
    int64_t time_ms;
    union {
        request request;
        struct {
            uint64_t owner;
            int64_t made_ms; /* 0: seen late; it was made since its run's call began */
        } grant;
        uint32_t attempt;
        ending ending;
        struct {
            idem_status status;
            bool replayed;
            bool recorded;
        } reply;
    };
} event;

typedef struct history {
    uint32_t capacity;
    _Atomic uint32_t last;
    event events[];
} history;

/* How far one dispatch has come. */
typedef struct trail {
    uint32_t call;
    uint32_t run;
} trail;

history *history_new(uint32_t capacity);
void history_free(history *log);

/* Stamp an event with the time, add it, and return its number. Without a history, that is 1. */
uint32_t history_add(history *log, event happened);

/* Print the events of one key, those of the dispatches that its own were nested in, and outages. */
void history_print(const history *log, uint32_t key, FILE *out);
