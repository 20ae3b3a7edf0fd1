sql_test_sources = [
  'fixture.c',
  'joined_test.c',
  'main.c',
  'nesting_test.c',
  'store_test.c',
  'transaction_test.c',
  idem_generator.process('script.h'),
]

sql_stores = []
if sqlite_dep.found()
  sql_stores += 'sqlite'
endif
if libpq_dep.found()
  sql_stores += 'postgresql'
endif

own_tests = {
  'sqlite': ['sqlite_callers.c', 'sqlite_files_test.c', 'sqlite_replays_test.c',
    'sqlite_sharing_test.c',
  ],
  'postgresql': ['postgresql_failover_test.c', 'postgresql_pooler_test.c'],
}

# Each store's file supplies the database that the shared tests run on, and adds its own.
foreach store : sql_stores
  test(store,
    executable(store + '_test', sql_test_sources, store + '_database.c', store + '_test.c',
      store + '_index_test.c', own_tests[store],
      c_args: '-DMANUAL="@0@"'.format(meson.project_source_root() / 'docs/reference/sql.md'),
      dependencies: criterion_dep,
    ),
    suite: 'store', env: test_env, timeout: 300,
  )
  test(store + '_race',
    executable(store + '_race', 'race.c', store + '_database.c', idem_generator.process('script.h'),
      dependencies: support_dep,
    ),
    suite: 'race', env: test_env, timeout: 300,
  )
endforeach

if sqlite_dep.found()
  test('sqlite_sharing_race',
    executable('sqlite_sharing_race', 'sqlite_sharing_race.c', 'sqlite_database.c',
      idem_generator.process('script.h'),
      dependencies: support_dep,
    ),
    suite: 'race', env: test_env, timeout: 300,
  )
endif

# What the kernel's headers define depends on their age, so the stores keep to the C library's.
test('no kernel headers', find_program('sh'),
  args: ['-c', '! grep -rE "include <(linux|asm)/" "$0"', meson.project_source_root() / 'runtime/store'],
  suite: 'store',
)
