/* Built once from each header: `worker LEDGER NAME_SPACE` sends every key, in step with the other.
 */
#include "ledger.h"

#include "support/fixture.h"

#ifdef LATER
#include "later.idem.h"
enum { BUILD = 1 };
#define NEW_FIELDS .tenant = "acme", .days = 5
#define refund_idempotency_key refund_former_key
#else
#include "earlier.idem.h"
enum { BUILD = 0 };
#define NEW_FIELDS
#endif

static ledger *shared;

const char *refund_idempotency_key(const refund *cmd)
{
    return cmd->request_id;
}

idem_status pay(idem_call *call, const payout *cmd, receipt *result)
{
    (void)call;
    shared->runs[cmd->number]++;
    result->build = BUILD;
    return IDEM_OK;
}

idem_status give_back(idem_call *call, const refund *cmd, receipt *result)
{
    return pay(call, &(payout){ .number = cmd->number }, result);
}

/* Half of the refunds have a UUID with capitals, which has a former id of its own. */
static answer send_key(idem_bus *bus, int key)
{
    idem_reply answered = IDEM_REPLY_INIT;
    receipt result;
    const char *const id =
        key % 4 == 1 ? text_of("%d", key + 2) : text_of("%08d-7DEC-11D0-A765-00A0C91E6BF6", key);
    const idem_status status =
        key % 2 == 0 ? payout_dispatch(bus, &(payout){ .number = key, .cents = 100, NEW_FIELDS },
                                       &result, &answered)
                     : refund_dispatch(bus, &(refund){ id, key }, &result, &answered);
    idem_reply_free(&answered);
    return (answer){ status, result.build };
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    shared = open_ledger(argv[1]);
    idem_bus *const bus = test_bus_open(NULL, (idem_bus_options){ .name_space = argv[2] });
    for (int key = 0; key < KEYS; key++) {
        pthread_barrier_wait(&shared->turn);
        if (BUILD == 0 ? key < KEYS - KEYS_ALONE : key >= KEYS_ALONE)
            shared->first[BUILD][key] = send_key(bus, key);
    }
    pthread_barrier_wait(&shared->turn);
    for (int key = 0; key < KEYS; key++)
        shared->retried[BUILD][key] = send_key(bus, key);
    idem_bus_close(bus);
    return 0;
}
