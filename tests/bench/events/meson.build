if not rdkafka_dep.found() or 'redis' not in store_kinds
  subdir_done()
endif

events_bench = executable('bench-events', 'consume.c', idem_generator.process('payments.h'),
  dependencies: [bench_dep, broker_dep],
)
benchmark('events', with_kafka, args: events_bench, timeout: 0)
benchmark('publishing', with_kafka, timeout: 0,
  args: executable('bench-publishing', 'publish.c', idem_generator.process('published.h'),
    dependencies: [bench_dep, broker_dep],
  ),
)
foreach kind : store_kinds
  benchmark(kind + '-events', with_store, args: [kind, events_bench, 'store'], timeout: 0)
endforeach
