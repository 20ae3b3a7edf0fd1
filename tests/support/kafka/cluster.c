#include "support/kafka/cluster.h"

#include "support/fixture.h"
#include "support/kafka/broker.h"

#include <signal.h>
#include <stdlib.h>

test_kafka *test_kafka_find(void)
{
    const char *const path = getenv("IDEM_TEST_KAFKA");
    return path ? test_shared_file(path, sizeof(test_kafka)) : NULL;
}

static void signal_node(const test_kafka *cluster, int node, int number)
{
    const pid_t pid = cluster->nodes[node].pid;
    REQUIRE(pid > 0 && kill(pid, number) == 0);
}

void test_kafka_kill(test_kafka *cluster, int node)
{
    AWAIT(cluster->nodes[node].pid > 0);
    cluster->nodes[node].wanted = false;
    signal_node(cluster, node, SIGKILL);
    AWAIT(cluster->nodes[node].pid == 0);
}

void test_kafka_restart(test_kafka *cluster, int node)
{
    cluster->nodes[node].wanted = true;
}

void test_kafka_freeze(const test_kafka *cluster, int node, bool frozen)
{
    signal_node(cluster, node, frozen ? SIGSTOP : SIGCONT);
}

static bool is_in_sync(const struct rd_kafka_metadata *metadata)
{
    bool whole = metadata->broker_cnt == TEST_KAFKA_BROKERS;
    for (int i = 0; i < metadata->topic_cnt; i++)
        for (int j = 0; j < metadata->topics[i].partition_cnt; j++)
            whole &= metadata->topics[i].partitions[j].isr_cnt == TEST_KAFKA_BROKERS;
    return whole;
}

/* Each broker is asked, since the others go on naming a dead one for a while. */
bool test_kafka_is_whole(const test_kafka *cluster)
{
    char addresses[sizeof *cluster->addresses];
    memcpy(addresses, cluster->addresses[TEST_PLAINTEXT], sizeof addresses);
    bool whole = true;
    for (char *rest = addresses, *address; whole && (address = strsep(&rest, ","));) {
        rd_kafka_t *const client = test_kafka_client(
            RD_KAFKA_PRODUCER, (idem_kafka_setting[]){ { "bootstrap.servers", address }, { 0 } });
        const struct rd_kafka_metadata *metadata;
        whole = rd_kafka_metadata(client, true, NULL, &metadata, 2000) == 0;
        if (whole) {
            whole = is_in_sync(metadata);
            rd_kafka_metadata_destroy(metadata);
        }
        rd_kafka_destroy(client);
    }
    return whole;
}

pid_t test_kafka_java(const char *arguments, const char *log)
{
    if (!getenv("IDEM_TEST_KAFKA_JARS"))
        test_die(__FILE__, __LINE__,
                 "set IDEM_TEST_KAFKA_JARS to the folder that ./dev kafka fills");
    /* Several of these share a small machine, and start often. */
    const char *const command =
        text_of("exec java -Xmx384m -Xms128m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 "
                "-XX:-UsePerfData -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote "
                "-Djava.net.preferIPv4Stack=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn "
                "-cp \"$IDEM_TEST_KAFKA_JARS/*\" %s",
                arguments);
    return test_spawn((const char *const[]){ "sh", "-c", command, NULL }, log);
}
