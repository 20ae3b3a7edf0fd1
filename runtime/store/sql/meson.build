sqlite_dep = dependency('sqlite3', version: '>=3.31', required: get_option('sqlite'),
  include_type: 'system')
libpq_dep = dependency('libpq', version: '>=14', required: get_option('postgresql'),
  include_type: 'system')

store_helper_sources += files('outbox.c', 'table.c')

if sqlite_dep.found()
  core_args += '-DIDEM_WITH_SQLITE'
  sqlite_sources = files(
    'sqlite/connection.c', 'sqlite/history.c', 'sqlite/inherited.c', 'sqlite/joined.c',
    'sqlite/locks.c', 'sqlite/outbox.c', 'sqlite/readers.c', 'sqlite/records.c',
    'sqlite/statements.c', 'sqlite/store.c', 'sqlite/transaction.c', 'sqlite/writer.c',
  )
  libraries += {'sqlite': {
    'description': 'The SQLite store of idem',
    'sources': sqlite_sources,
    'dependencies': sqlite_dep,
  }}
endif

if libpq_dep.found()
  core_args += '-DIDEM_WITH_POSTGRESQL'
  postgresql_sources = files(
    'postgresql/config.c', 'postgresql/connection.c', 'postgresql/dial.c', 'postgresql/emit.c',
    'postgresql/index.c', 'postgresql/list.c', 'postgresql/outbox.c', 'postgresql/outbox_schema.c',
    'postgresql/records.c', 'postgresql/rows.c', 'postgresql/schema.c', 'postgresql/statements.c',
    'postgresql/store.c', 'postgresql/templates.c', 'postgresql/transaction.c',
  )

  # Distributions' libpq.pc names static libraries that they do not ship. If idem's required it,
  # `pkg-config --static` would give flags that cannot link.
  libpq_link = libpq_dep
  if libpq_dep.type_name() == 'pkgconfig' and not get_option('prefer_static')
    libpq_link = declare_dependency(
      compile_args: '-isystem' + libpq_dep.get_variable('includedir'),
      dependencies: cc.find_library('pq', dirs: libpq_dep.get_variable('libdir')),
    )
  endif
  libraries += {'postgresql': {
    'description': 'The PostgreSQL store of idem',
    'sources': postgresql_sources,
    'dependencies': libpq_link,
  }}
endif
