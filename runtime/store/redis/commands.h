/* Writing requests' steps as commands, each in the cheapest form that the server has. */
#pragma once

#include "store/redis/request.h"

/* The script's name in EVALSHA. False if OpenSSL has no SHA-1 to give. */
bool idem_redis_script_digest(char digest[41]);

/* Write one command for the link's first waiting request and any that can share it. */
void idem_redis_write_command(redis_link *link, int64_t now_ms);
