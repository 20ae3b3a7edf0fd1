/* Work that goes to every primary in turn: the checks at open, and an operator's list and check. */
#pragma once

#include "store/redis/engine.h"

/* Fails unless every primary can be reached, keeps records, and runs the script. */
idem_status idem_redis_vet(redis_connection *connection, idem_error *error);

/* The store methods of the same names. */
idem_status idem_redis_list(idem_connection *connection, idem_record_visitor *visit, void *context,
                            idem_error *error);
idem_status idem_redis_check(idem_connection *connection, idem_finding_visitor *visit,
                             void *context, idem_error *error);
