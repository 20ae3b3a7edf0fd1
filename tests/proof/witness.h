/*
 * Follows claims from the store that grants them to the handlers that use them, by what each side
 * can see through the public interface. A process has one witness, for any number of threads.
 *
 * `via` tells callers apart: it is a transaction's connection, or else the bus's store.
 */
#pragma once

#include "history.h"

#include <idem/store.h>

/* Write to this history from now on, and forget every claim. Until then, nothing is witnessed. */
void witness_start(history *log);

/* Say whose record this is, before it is first claimed. */
void witness_name(const idem_digest *id, uint32_t key);
uint32_t witness_key(const idem_digest *id);

/* The store has granted `claim`, at `made_ms` or, if that is 0, at some time. Returns its event, or
 * 0 for a fence, which no handler may use. */
uint32_t witness_grant(const idem_op *claim, const void *via, int64_t made_ms);

/* A handler starts. Returns the event of the claim that it uses up, or 0 if there is none. */
uint32_t witness_use(uint32_t key, uint32_t attempt, const void *via);

/* `op` is about to be sent. If it ends a claim, no handler may use that; returns its event, or 0.
 */
uint32_t witness_send(const idem_op *op);

/* The store's `end` has answered `op`, for which witness_send() gave `claim`. */
void witness_end(const idem_op *op, uint32_t claim);

/* For a bus's `observer`. */
idem_observer witness_notice;
