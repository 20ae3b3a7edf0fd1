if rdkafka_dep.found()
  events_example = executable('events', 'main.c', idem_locking_generator.process('orders.h'),
    dependencies: idem_kafka_dep,
  )
  test('events example', events_example, suite: 'examples', env: test_env, timeout: 180)
endif
