#!/usr/bin/env bash
# run.sh BUILD NEWER: the checks on the real broker, under with-kafka. NEWER is a folder with a
# librdkafka that has KIP-848 and a SCRAM that Kafka 4 accepts.
set -euo pipefail
tests=$1/tests
newer=(env "LD_LIBRARY_PATH=$2")
export ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=halt_on_error=1:abort_on_error=1:print_stacktrace=1
export TMPDIR=/var/tmp

# check TITLE COMMAND...
check() {
    echo "== $1 (at $SECONDS s)"
    "${@:2}"
}

consumers=("$tests/events/events-kafka" --jobs 10 --filter '@(kafka|killed)/*')
transport=("$tests/kafka/kafka-transport" --jobs 6 --filter)
with_redis=("$tests/support/with-store" redis)

for protocol in eager cooperative; do
    IDEM_TEST_REBALANCE=$protocol check "$protocol rebalances" "${with_redis[@]}" "${consumers[@]}"
done
check "publishing, retention, TLS and SASL" "${transport[@]}" '!(mock|outages)/*'
check "a backlog for two consumers" "${with_redis[@]}" "$tests/events/events-volume" kafka 20000
check "the example" "$tests/support/kafka/with-broker" "$1/examples/events/events"

export IDEM_TEST_REBALANCE=consumer
check "KIP-848 rebalances" "${with_redis[@]}" "${newer[@]}" "${consumers[@]}"
check "publishing, retention, TLS and SASL on the newer librdkafka" \
    "${newer[@]}" "${transport[@]}" '!(mock|outages)/*'
unset IDEM_TEST_REBALANCE

check "hung and killed brokers" "$tests/kafka/kafka-transport" --jobs 1 --filter 'outages/*'

chain=$tests/kafka/chain-orders
# The kills may all miss the moment at which a protection matters, so a sabotage gets three tries.
sabotage() {
    for _ in 1 2 3; do
        "$chain" --orders 1500 --kills 9 --sabotage "$1" && return
    done
    return 1
}
for protection in no-records no-keys no-acks; do
    check "the chain's audit, with $protection" sabotage $protection
done
check "the chain" "$chain" --orders 10000 --kills 30
