/*
 * What callers, handlers and the store were seen to do, in one order. Any thread or forked child
 * may add to it, and may be killed while it does. An event is known by its number, from 1.
 */
#pragma once

#include "bus/ticket.h"

#include <stdatomic.h>
#include <stdio.h>

typedef enum event_kind {
    EVENT_TORN,     /* its writer was killed */
    EVENT_CALL,     /* a dispatch begins */
    EVENT_CLAIM,    /* the store has granted the call its key */
    EVENT_RENEWAL,  /* the store has renewed that claim */
    EVENT_RUN,      /* the handler begins; its outcome is this event's number */
    EVENT_RAN,      /* the handler ends */
    EVENT_COMMIT,   /* a transactional run's writes are in the database */
    EVENT_REPLY,    /* the dispatch has ended */
    EVENT_FORGET,   /* an operator has seen the record of the call's key, and wants it gone */
    EVENT_OUTAGE,   /* nobody can reach the store from here... */
    EVENT_RECOVERY, /* ...to here */
} event_kind;

typedef struct request {
    uint32_t key;
    uint32_t payload; /* below 32 */
    uint32_t ttl_ms;
    uint32_t lease_ms;
    bool rerun;
    bool transactional;
} request;

typedef struct event {
    event_kind kind;
    uint32_t call; /* the EVENT_CALL that it belongs to */
    uint32_t run;  /* the EVENT_RUN that has ended or committed, or whose outcome a reply holds */
    int64_t time_ms;
    union {
        request request;
        /* A witness may see a claim late. It was made between these and the event itself. */
        struct {
            uint32_t since; /* 0: it was made just now */
            int64_t since_ms;
        } claim;
        uint32_t attempt;
        idem_ending ending;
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

/* Print the events of one key, and the outages. */
void history_print(const history *log, uint32_t key, FILE *out);
