/* Whether a set-up keeps its records: one verdict for opening, for each claim, and for idemctl. */
#pragma once

#include "store/redis/store.h"

/* The flaws that the URL does not accept. */
unsigned idem_redis_refused_flaws(const redis_config *config);

/* Name the settings that cure the node of these flaws, and the parameters that accept them. */
void idem_redis_explain_flaws(const redis_store *store, const redis_node *node, unsigned flaws,
                              idem_error *error);

/* Fails unless every primary can be reached and is safe, and the user may do all that it must. */
idem_status idem_redis_vet(redis_store *store, redis_client *client, idem_error *error);

/* The store method. */
idem_status idem_redis_check(idem_connection *connection, idem_finding_visitor *visit,
                             void *context, idem_error *error);
