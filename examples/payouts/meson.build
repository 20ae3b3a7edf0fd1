if not sqlite_dep.found() or not libpq_dep.found()
  subdir_done()
endif

payouts_example = executable('payouts', 'bank.c', 'main.c', 'payouts.c', '../ledger/sql.c',
  idem_locking_generator.process('payouts.h'),
  dependencies: [idem_dep, sqlite_dep, libpq_dep],
)
foreach kind : ['sqlite', 'postgresql']
  test('payouts on ' + kind, with_store, args: [kind, payouts_example],
    suite: 'examples', env: test_env, timeout: 300,
  )
endforeach
