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
