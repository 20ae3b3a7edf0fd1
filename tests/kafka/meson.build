if not rdkafka_dep.found()
  subdir_done()
endif

# `./dev kafka` runs the other suites, and these again, on the real broker.
kafka_transport = executable('kafka-transport',
  'outages.c', 'publishing.c', 'retention.c', 'security.c', 'topic.c',
  dependencies: kafka_fixture_dep,
)
test('kafka transport', kafka_transport,
  args: ['--jobs', '20', '--filter', '@(mock|publishing|retention)/*'],
  suite: 'events', env: test_env, timeout: 300, priority: 2,
)

if not libpq_dep.found()
  subdir_done()
endif

chain = executable('chain-orders', 'chain/main.c', 'chain/workers.c', '../proof/arguments.c',
  idem_generator.process('chain/orders.h'),
  include_directories: 'chain',
  dependencies: broker_dep,
)

alias_target('kafka-checks',
  chain, events_example, kafka, kafka_transport, volume, with_broker, with_kafka, with_store,
)
