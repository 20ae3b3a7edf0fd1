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
benchmark('sqlite-threads', sql_bench, args: ['sqlite', 'threads'], timeout: 0)
benchmark('pgbouncer', sql_bench, args: ['pgbouncer', 'bare'], timeout: 0)

benchmark('transactions',
  executable('bench-transactions', 'transactions.c', idem_generator.process('debits.h'),
    dependencies: bench_dep,
  ),
  env: {'IDEM_PEERS': meson.current_source_dir() / '../peers'}, timeout: 0,
)
