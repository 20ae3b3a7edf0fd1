/* Opens a bus on the Redis in its argument, in a program that also has HTTP and Kafka. */
#include <idem/http.h>
#include <idem/kafka.h>
#include <idem/store.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        return idem_kafka_open(NULL, NULL, NULL, NULL) +
               !idem_http_outcome_name(IDEM_HTTP_OVERLOADED);
    idem_store *store;
    idem_bus *bus = NULL;
    idem_error error;
    const bool ok = idem_redis_store_open(&store, argv[1], &error) == IDEM_OK &&
                    idem_bus_open_store(&bus, store, NULL, &error) == IDEM_OK;
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    idem_bus_close(bus);
    return !ok;
}
