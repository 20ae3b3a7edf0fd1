/* Unfinished records, as an operator sees them. */
#pragma once

#include "base/buffer.h"
#include "codec/details.h"

#include <idem/records.h>

struct idem_engine;

/* How long after `from_ms` is `to_ms`, or 0. Either may be nonsense, from a damaged record. */
int64_t idem_time_between(int64_t from_ms, int64_t to_ms);

/* All but its labels. Its name is the record's own pointer. */
idem_unfinished idem_unfinished_of(const idem_digest *id, const idem_record *record,
                                   int64_t now_ms);

/*
 * Append an idem_unfinished to `found`, which has an arena, for each record that passes, oldest
 * first. After a failure of the store it has those that were reached.
 */
idem_status idem_unfinished_find(const struct idem_engine *engine, const idem_list_options *options,
                                 bool with_labels, idem_buffer *found, idem_error *error);
