if not sqlite_dep.found() or not libpq_dep.found()
  subdir_done()
endif

sql_bench = executable('bench-sql', 'main.c', 'sqlite.c', 'postgresql.c',
  idem_generator.process('orders.h'),
  dependencies: bench_dep,
)
foreach kind : ['sqlite', 'postgresql']
  benchmark(kind, sql_bench, args: [kind, 'bare'], timeout: 0)
  benchmark(kind + '-growth', sql_bench, args: [kind, 'growth'], timeout: 0)
endforeach
