/* What an event's body says, as opposed to how it is written. Part of the stored format. */
#pragma once

#include <idem/idem.h>

/*
 * A checksum of msgpack that idem_decode() has accepted. The order of a map, the width of a
 * number, str against bin, and entries that are zero, nil or empty do not count. It needs no
 * table, so a consumer's deploy cannot change it. It guards against mistakes, not forgery.
 */
uint64_t idem_body_hash(idem_bytes msgpack);
