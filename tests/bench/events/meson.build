if rdkafka_dep.found() and 'redis' in store_kinds
  benchmark('events',
    executable('bench-events', 'consume.c', idem_generator.process('payments.h'),
      dependencies: [bench_dep, broker_dep],
    ),
    timeout: 0,
  )
endif
