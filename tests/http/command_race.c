/* Clients race for the same keys on routes whose handlers share too few workers. */
#include "shop_server.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { CLIENTS = 8, KEYS = 60 };

static void *ask_for_every_key(void *client)
{
    for (int i = 0; i < KEYS; i++) {
        const int key = (i + (int)(intptr_t)client / 2 * 7) % KEYS;
        const char *const route = key % 3 == 0                              ? "POST /by-hand"
                                  : key % 3 == 1 && shop_has_transactions() ? "POST /bookings"
                                                                            : ORDERS;
        char headers[64];
        snprintf(headers, sizeof headers, ADA KEY("%d"), key);
        if (i % 10 == 0)
            close(client_start(shop.port, route, headers, ""));
        answer got;
        AWAIT((got = client_ask(shop.port, route, headers, "")).status != 503);
        REQUIRE(got.status == 202 || (got.status / 100 == 2 && strstr(got.text, "Location")));
    }
    return NULL;
}

int main(void)
{
    shop.options.wait_ms = 60000;
    shop.listening = (idem_microhttpd_options){ .threads = 2, .max_workers = 2 };
    shop_open();
    pthread_t clients[CLIENTS];
    for (intptr_t i = 0; i < CLIENTS; i++)
        pthread_create(&clients[i], NULL, ask_for_every_key, (void *)i);
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(clients[i], NULL);
    shop_close();
    REQUIRE(shop.runs == KEYS);
    return 0;
}
