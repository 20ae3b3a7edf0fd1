/* A fresh database, a bus and a spy for each test. */
#pragma once

#include "script.h"
#include "spy.h"
#include "support/check.h"

enum { LONG_MS = 60000 };

extern const char *url;
extern spy_transport *spy;
extern idem_relay *relay;

void set_up(void);
void tear_down(void);

/* A bus on `url`, or on what OUTBOX_WAY names instead. Each store's own file defines these. */
idem_bus *open_way(const idem_bus_options *options);
void close_way(void);

/* With a long timeout unless it is given, and with an observer for heard(). */
idem_bus *open_bus(idem_bus_options options);
void replace_bus(idem_bus_options options);

/* The message of the last such notice, or "". */
const char *heard(idem_notice_kind kind);

/* It polls and retries often, unless the options say otherwise. */
idem_relay *open_relay(idem_bus *owner, idem_relay_options options);

idem_status run(const char *steps);

/* Run `relay` until the outbox is empty, and return all that the spy has taken. */
const char *drain(void);
#define DRAINS(notes) expect_text(__FILE__, __LINE__, drain(), notes)
#define EQUALS(text, wanted) expect_text(__FILE__, __LINE__, text, wanted)
void expect_text(const char *file, int line, const char *text, const char *wanted);

/* Emits the notes 1 to `many_count` under `many_key`. */
script_step emit_many;
extern const char *many_key;
extern int many_count;
