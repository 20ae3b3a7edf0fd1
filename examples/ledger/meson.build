if not sqlite_dep.found() or not libpq_dep.found()
  subdir_done()
endif

ledger = executable('ledger', 'main.c', 'ledger.c', 'sql.c', idem_locking_generator.process('ledger.h'),
  dependencies: [idem_dep, sqlite_dep, libpq_dep],
)
foreach kind : ['sqlite', 'postgresql', 'pgbouncer']
  test('ledger on ' + kind, with_store, args: [kind, ledger],
    suite: 'examples', env: test_env, timeout: 300,
  )
endforeach
