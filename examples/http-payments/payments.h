#pragma once

#include <idem/http.h>

IDEM_ROUTE("POST /payments")
void create_payment(void *context, idem_http_exchange *exchange);
