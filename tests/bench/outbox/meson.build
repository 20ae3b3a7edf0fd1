if not sqlite_dep.found() or not libpq_dep.found()
  subdir_done()
endif

outbox_bench = executable('bench-outbox', 'main.c', idem_generator.process('orders.h'),
  dependencies: bench_dep,
)
foreach part : ['cost', 'delay', 'drain', 'growth']
  benchmark('outbox-' + part, outbox_bench, args: part,
    env: {'IDEM_PEERS': meson.current_source_dir() / '../peers', 'TMPDIR': '/var/tmp'}, timeout: 0,
  )
endforeach
