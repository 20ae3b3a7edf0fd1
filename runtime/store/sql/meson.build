sqlite_dep = dependency('sqlite3', version: '>=3.31', required: get_option('sqlite'),
  include_type: 'system')
libpq_dep = dependency('libpq', version: '>=14', required: get_option('postgresql'),
  include_type: 'system')

if libpq_dep.found()
  core_deps += libpq_dep
endif
