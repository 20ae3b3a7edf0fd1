/* One request's way through libmicrohttpd. */
#pragma once

#include "http/microhttpd/worker.h"

/* Resume what the application has suspended. libmicrohttpd aborts if it is stopped with any. */
void idem_microhttpd_resume_delegated(idem_microhttpd_worker *worker);

/* libmicrohttpd's callbacks, in the order of a request's life. Each one's context is a worker. */
void *idem_microhttpd_started(void *context, const char *uri, struct MHD_Connection *connection);
enum MHD_Result idem_microhttpd_access(void *context, struct MHD_Connection *connection,
                                       const char *url, const char *method, const char *version,
                                       const char *upload, size_t *upload_size, void **state);
void idem_microhttpd_completed(void *context, struct MHD_Connection *connection, void **state,
                               enum MHD_RequestTerminationCode reason);

/* Once the daemon has stopped. */
void idem_microhttpd_free_spares(idem_microhttpd_worker *worker);
