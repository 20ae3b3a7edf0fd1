/* A payment that runs once, is replayed, and is refused when its amount changes. */
#include "shop.idem.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

static idem_status pay(idem_bus *bus, const char *title, const char *key, int64_t amount)
{
    printf("%s\n", title);
    const process_payment cmd = {
        .account = 7, .amount = amount, .currency = "EUR", .header_key = key
    };
    idem_reply reply = IDEM_REPLY_INIT;
    payment paid;
    const idem_status status = process_payment_dispatch(bus, &cmd, &paid, &reply);

    if (status == IDEM_OK)
        printf("  %s: %s for %" PRId64 "\n", reply.replayed ? "replayed" : "ran", paid.id,
               paid.amount);
    else
        printf("  %s: %s\n", idem_status_name(status), reply.error.message);
    idem_reply_free(&reply);
    return status;
}

int main(int argc, char **argv)
{
    idem_bus *bus;
    idem_error error;
    if (idem_bus_open(&bus, argc > 1 ? argv[1] : "memory:", NULL, &error) != IDEM_OK) {
        fprintf(stderr, "shop-demo: %s\n", error.message);
        return 1;
    }

    /* The store may remember earlier runs of the demo. */
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    char key[64];
    snprintf(key, sizeof key, "order-%lld-%ld", (long long)now.tv_sec, now.tv_nsec);

    const bool as_promised =
        pay(bus, "Pay 1500:", key, 1500) == IDEM_OK &&
        pay(bus, "Retry with the same key:", key, 1500) == IDEM_OK &&
        pay(bus, "The same key, but 9900:", key, 9900) == IDEM_ERR_KEY_REUSED &&
        idem_bus_count(bus, IDEM_NOTICE_STARTED) == 1;
    idem_bus_close(bus);
    return as_promised ? 0 : 1;
}
