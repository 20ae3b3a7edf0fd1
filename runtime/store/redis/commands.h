/* Writing operations' steps as commands, each in the cheapest form that the server has. */
#pragma once

#include "store/redis/operation.h"

/* The script's name in EVALSHA. False if OpenSSL has no SHA-1 to give. */
bool idem_redis_script_digest(char digest[41]);

/* Write one command for the operation, and for any waiting ones that can share it. */
void idem_redis_write_step(redis_request *request, redis_node *node);
