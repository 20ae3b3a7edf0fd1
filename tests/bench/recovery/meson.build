if not libpq_dep.found()
  subdir_done()
endif

recovery_bench = executable('bench-recovery', 'main.c', idem_generator.process('payments.h'),
  dependencies: bench_dep,
)
foreach part : ['recovery', 'durable', 'sealing']
  benchmark(part, recovery_bench, args: [part], timeout: 0,
    env: {'IDEM_PEERS': meson.current_source_dir() / '../peers'},
  )
endforeach
