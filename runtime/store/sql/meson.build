sqlite_dep = dependency('sqlite3', version: '>=3.31', required: get_option('sqlite'),
  include_type: 'system')
libpq_dep = dependency('libpq', version: '>=14', required: get_option('postgresql'),
  include_type: 'system')

if sqlite_dep.found() or libpq_dep.found()
  core_sources += files('table.c')
endif

if sqlite_dep.found()
  core_deps += sqlite_dep
  core_args += '-DIDEM_WITH_SQLITE'
  core_sources += files(
    'sqlite/connection.c',
    'sqlite/fork.c',
    'sqlite/locks.c',
    'sqlite/records.c',
    'sqlite/store.c',
    'sqlite/transaction.c',
  )
endif

if libpq_dep.found()
  core_deps += libpq_dep
  core_args += '-DIDEM_WITH_POSTGRESQL'
  core_sources += files(
    'postgresql/connection.c',
    'postgresql/records.c',
    'postgresql/schema.c',
    'postgresql/statements.c',
    'postgresql/store.c',
    'postgresql/transaction.c',
    'postgresql/upkeep.c',
    'postgresql/url.c',
  )
endif
