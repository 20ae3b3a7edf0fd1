/* with-kafka PROGRAM [ARG...]: run a program beside a fresh cluster; see cluster.h. */
#include "support/fixture.h"
#include "support/kafka/broker.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define CLUSTER_ID "aWRlbS10ZXN0LWNsdXN0ZQ"

enum { NODES = 1 + TEST_KAFKA_BROKERS };

static test_kafka *cluster;
static atomic_bool finished;

static const char *const shared_settings =
    "controller.listener.names=CONTROLLER\n"
    "inter.broker.listener.name=PLAINTEXT\n"
    "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,TLS:SSL,SASL:SASL_"
    "SSL\n"
    "num.network.threads=1\n"
    "num.io.threads=2\n"
    "background.threads=2\n"
    "default.replication.factor=3\n"
    "min.insync.replicas=2\n"
    "offsets.topic.num.partitions=3\n"
    "# With it, deleting one topic can stop retention in others.\n"
    "log.cleaner.enable=false\n"
    "log.index.size.max.bytes=65536\n"
    "# What a test waits for comes sooner than in production.\n"
    "broker.heartbeat.interval.ms=500\n"
    "broker.session.timeout.ms=4000\n"
    "initial.broker.registration.timeout.ms=300000\n"
    "replica.fetch.backoff.ms=100\n"
    "log.initial.task.delay.ms=0\n"
    "log.retention.check.interval.ms=200\n"
    "group.initial.rebalance.delay.ms=0\n"
    "group.min.session.timeout.ms=1000\n"
    "group.consumer.min.session.timeout.ms=4000\n"
    "group.consumer.session.timeout.ms=4000\n"
    "group.consumer.min.heartbeat.interval.ms=200\n"
    "group.consumer.heartbeat.interval.ms=200\n";

static const char *const secure_settings =
    "ssl.keystore.type=PEM\n"
    "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512\n"
    "listener.name.sasl.plain.sasl.jaas.config="
    "org.apache.kafka.common.security.plain.PlainLoginModule required "
    "user_" TEST_KAFKA_USER "=\"" TEST_KAFKA_PASSWORD "\";\n"
    "listener.name.sasl.scram-sha-256.sasl.jaas.config="
    "org.apache.kafka.common.security.scram.ScramLoginModule required;\n"
    "listener.name.sasl.scram-sha-512.sasl.jaas.config="
    "org.apache.kafka.common.security.scram.ScramLoginModule required;\n";

static const char *path_of(int node, const char *suffix)
{
    return text_of("%s/%d%s", cluster->folder.path, node, suffix);
}

/* The socket stays bound and never listens, so nobody else gets the port while its node is down. */
static int reserve_port(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0);
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0);
    REQUIRE(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    return ntohs(address.sin_port);
}

static void make_certificate(void)
{
    int status;
    const char *const output = test_run(
        (const char *const[]){
            "sh", "-c",
            text_of("cd %s && openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=broker "
                    "-addext subjectAltName=IP:127.0.0.1,DNS:localhost -keyout key.pem "
                    "-out certificate.pem && cat key.pem certificate.pem >keystore.pem",
                    cluster->folder.path),
            NULL },
        &status);
    if (status != 0)
        test_die(__FILE__, __LINE__, output);
}

static void configure(int node, int controller_port, const char *own_settings)
{
    test_write_file(
        path_of(node, ".properties"),
        text_of("node.id=%d\nlog.dirs=%s\ncontroller.quorum.voters=0@127.0.0.1:%d\n%s%s", node,
                path_of(node, ""), controller_port, shared_settings, own_settings));
}

static void prepare_controller(int port)
{
    configure(TEST_KAFKA_CONTROLLER, port,
              text_of("process.roles=controller\nlisteners=CONTROLLER://127.0.0.1:%d\n", port));
#define USER "=[name=" TEST_KAFKA_USER ",password=" TEST_KAFKA_PASSWORD "]"
    const char *const format =
        text_of("kafka.tools.StorageTool format -t " CLUSTER_ID " -c %s "
                "-S 'SCRAM-SHA-256" USER "' -S 'SCRAM-SHA-512" USER "' >/dev/null",
                path_of(TEST_KAFKA_CONTROLLER, ".properties"));
    REQUIRE(test_wait(test_kafka_java(format, NULL)) == 0);
}

static void prepare_broker(int node, int controller_port)
{
    int ports[TEST_LISTENERS];
    for (size_t i = 0; i < TEST_LISTENERS; i++) {
        char *const list = cluster->addresses[i];
        ports[i] = reserve_port();
        snprintf(list + strlen(list), sizeof *cluster->addresses - strlen(list), "%s127.0.0.1:%d",
                 *list ? "," : "", ports[i]);
    }
    configure(node, controller_port,
              text_of("process.roles=broker\n"
                      "listeners=PLAINTEXT://127.0.0.1:%d,TLS://127.0.0.1:%d,SASL://127.0.0.1:%d\n"
                      "ssl.keystore.location=%s/keystore.pem\n%s",
                      ports[TEST_PLAINTEXT], ports[TEST_TLS], ports[TEST_SASL],
                      cluster->folder.path, secure_settings));
    /* This is all that formatting would do for a broker. */
    REQUIRE(mkdir(path_of(node, ""), 0700) == 0);
    test_write_file(path_of(node, "/meta.properties"),
                    text_of("version=1\ncluster.id=" CLUSTER_ID "\nnode.id=%d\n", node));
}

static void supervise_node(int node)
{
    const pid_t pid = cluster->nodes[node].pid;
    if (pid == 0 && cluster->nodes[node].wanted)
        cluster->nodes[node].pid = test_kafka_java(
            text_of("kafka.Kafka %s", path_of(node, ".properties")), path_of(node, ".log"));
    if (pid == 0 || waitpid(pid, NULL, WNOHANG) != pid)
        return;
    if (cluster->nodes[node].wanted) {
        fputs(test_read_file(path_of(node, ".log")), stderr);
        test_die(__FILE__, __LINE__, text_of("node %d has ended by itself", node));
    }
    cluster->nodes[node].pid = 0;
}

static void *supervise(void *unused)
{
    for (; !finished; test_sleep_ms(10))
        for (int node = 0; node < NODES; node++)
            supervise_node(node);
    for (int node = 0; node < NODES; node++)
        if (cluster->nodes[node].pid > 0)
            test_kill(cluster->nodes[node].pid);
    return unused;
}

/* The first question about any group makes the topic that holds them all. */
static void await_coordinators(void)
{
    const test_broker any = { .address = cluster->addresses[TEST_PLAINTEXT] };
    rd_kafka_t *const client = test_broker_client(&any, "first");
    test_broker_committed(client, 1);
    rd_kafka_destroy(client);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    const test_folder folder = test_folder_make();
    const char *const state = text_of("%s/state", folder.path);
    REQUIRE(setenv("IDEM_TEST_KAFKA", state, 1) == 0);
    cluster = test_kafka_find();
    cluster->folder = folder;

    make_certificate();
    const int controller_port = reserve_port();
    prepare_controller(controller_port);
    for (int node = 1; node < NODES; node++)
        prepare_broker(node, controller_port);
    for (int node = 0; node < NODES; node++)
        test_kafka_restart(cluster, node);
    pthread_t supervisor;
    REQUIRE(pthread_create(&supervisor, NULL, supervise, NULL) == 0);
    TEST_KAFKA_AWAIT_WHOLE(cluster);
    await_coordinators();

    const int status = test_wait(test_spawn((const char *const *)argv + 1, NULL));
    finished = true;
    REQUIRE(pthread_join(supervisor, NULL) == 0);
    test_folder_remove(&folder);
    return status;
}
