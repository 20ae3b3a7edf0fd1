/* with-broker PROGRAM: run a program with a broker's address as its argument; see broker.h. */
#include "support/kafka/broker.h"

#include "support/process.h"

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    test_broker broker = test_broker_start(1);
    const int status =
        test_wait(test_spawn((const char *const[]){ argv[1], broker.address, NULL }, NULL));
    test_broker_stop(&broker);
    return status;
}
