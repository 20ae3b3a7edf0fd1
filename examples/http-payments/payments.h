#pragma once

#include <idem/http.h>

void create_payment(void *context, idem_http_exchange *exchange);
