/* The processes of the chain, and the board that they share with the one that kills them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Worker `i` has the role `i % ROLES`. The first service has a relay of its own as well. */
typedef enum role { SERVICE, RELAY, SHIPPER, ROLES } role;
enum { COPIES = 2, WORKERS = COPIES * ROLES, CLIENTS_EACH = 2, CLIENTS = COPIES * CLIENTS_EACH };

typedef enum sabotage { NO_SABOTAGE, NO_RECORDS, NO_KEYS, NO_ACKS } sabotage;

typedef struct chain_board {
    char url[128];
    char brokers[64];
    char topic[96];
    char group[96];
    uint64_t seed;
    uint64_t customers;
    uint64_t sabotage;

    _Atomic uint64_t released;        /* the orders below this number may be placed */
    _Atomic uint64_t placed[CLIENTS]; /* so a client's successor retries its last order */
    _Atomic uint64_t steps[WORKERS];  /* handlers begun, or messages sent */
    _Atomic uint64_t replays[ROLES];
} chain_board;

_Noreturn void work(chain_board *shared, unsigned worker);
