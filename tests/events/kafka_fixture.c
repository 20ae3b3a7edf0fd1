#include "kafka_fixture.h"

test_broker broker;
const char *const partition_keys[PARTITIONS] = { "k", "d", "c", "f" };

static rd_kafka_t *watcher;

void reconnect(const idem_kafka_setting *settings)
{
    idem_transport_close(transport);
    transport = test_broker_connect(broker.address, settings);
}

void choose_names(void)
{
    orders_topic = test_kafka_name("orders");
    group_prefix = test_kafka_name("");
}

void start_broker(void)
{
    choose_names();
    broker = test_broker_start(PARTITIONS);
    reconnect(NULL);
}

void set_up_broker(void)
{
    set_up();
    reopen_bus("memory:", (idem_bus_options){ 0 });
    start_broker();
}

void tear_down_broker(void)
{
    tear_down();
    if (watcher)
        rd_kafka_destroy(watcher);
    test_broker_stop(&broker);
}

int64_t committed(const char *group)
{
    watcher = watcher ? watcher : test_broker_client(&broker, group);
    return test_broker_committed(watcher, PARTITIONS);
}
