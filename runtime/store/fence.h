#pragma once

#include <stdint.h>

/*
 * A dispatch that earlier builds knew under another id first claims that id with this token. If a
 * record is there, it counts. If not, this fence stays there for the TTL, and tells such builds
 * that the key is in progress, so that they and this one never both run it.
 */
#define IDEM_FENCE_OWNER UINT64_C(1)
