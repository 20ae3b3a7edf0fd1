if not (idem_microhttpd_dep.found() and rdkafka_dep.found() and libpq_dep.found())
  subdir_done()
endif

orders_example = executable('orders', 'handlers.c', 'main.c',
  idem_locking_generator.process('orders.h'),
  c_args: strict_args,
  dependencies: [idem_microhttpd_dep, idem_kafka_dep, libpq_dep],
)

test('orders example',
  executable('orders-test', '../../tests/examples/orders.c', dependencies: broker_dep),
  args: [orders_example, files('schema.sql')], suite: 'examples', env: test_env, timeout: 180,
)
