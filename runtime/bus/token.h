/* Random owner tokens. */
#pragma once

#include <stdint.h>

/* A fresh token, or 0 if the system gives no random numbers. */
uint64_t idem_token_new(void);

/* In a forked child: draw other tokens than the parent will. */
void idem_token_forked(void);
