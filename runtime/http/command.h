/* What is particular to a route on a command. exchange.c dispatches between these two. */
#pragma once

#include "http/exchange.h"

/* Make the command of an admitted request, or leave the exchange at IDEM_HTTP_SEND. */
void idem_exchange_bind(idem_exchange *exchange);

/* Make the response from the exchange's `reply`, and leave it at IDEM_HTTP_SEND. */
void idem_exchange_answer(idem_exchange *exchange);
