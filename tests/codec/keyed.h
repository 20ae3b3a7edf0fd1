/* Commands with each kind of key. */
#pragma once

#include "describe.h"

#define COMMAND(name, ...) \
    typedef struct IDEM_COMMAND { \
        __VA_ARGS__ \
    } name; \
    HANDLE(name, nothing)

typedef struct {
    int unused;
} nothing;

/* clang-format off */
COMMAND(by_string, IDEM_KEY const char *key; int64_t amount;)
COMMAND(by_text, IDEM_KEY IDEM_TEXT char key[4];)
COMMAND(by_int, IDEM_KEY int64_t key;)
COMMAND(by_small, IDEM_KEY int8_t key;)
COMMAND(by_unsigned, IDEM_KEY uint64_t key;)
COMMAND(by_bytes, IDEM_KEY unsigned char key[4];)
COMMAND(by_blob, IDEM_KEY IDEM_COUNT(size) const char *key; int size;)
COMMAND(by_parts, IDEM_KEY const char *b; IDEM_KEY const char *a; IDEM_SCOPE const char *tenant;)
COMMAND(by_function, IDEM_SCOPE uint64_t account; int64_t amount; char currency[4];)
COMMAND(by_bits, unsigned before : 3; IDEM_KEY int key : 5;)
COMMAND(by_header, int amount; struct { int version; IDEM_KEY IDEM_COUNT(size) const char *id; int size; } header;)
COMMAND(with_tail, IDEM_KEY int key; int n; IDEM_COUNT(n) int tail[];)
/* clang-format on */

static inline const char *by_function_idempotency_key(const by_function *cmd)
{
    return cmd->currency;
}
