test('custom-store',
  executable('custom-store', 'main.c', 'table_store.c', idem_locking_generator.process('tickets.h'),
    dependencies: [idem_dep, threads_dep],
  ),
  suite: 'examples', env: test_env, timeout: 120,
)
