if not idem_http_dep.found()
  subdir_done()
endif

# Linked in whole, so that tests reach what the libraries hide, and share one libidem.
http_internal_dep = declare_dependency(
  link_with: static_library('http-internal',
    objects: libidem_http.get_shared_lib().extract_all_objects(recursive: false),
  ),
  compile_args: '-Wno-missing-field-initializers',
  dependencies: support_dep,
)
http_fixture_dep = declare_dependency(
  link_with: static_library('http-fixture', 'fixture.c',
    dependencies: [http_internal_dep, criterion_dep],
  ),
  dependencies: [http_internal_dep, criterion_dep],
)

http_tests = ['fingerprints.c', 'keys.c', 'responses.c', 'routes.c']
http_test_deps = [http_fixture_dep, allocations_dep]
field_strings = meson.project_source_root() / '../shared/data/structured-field-tests/string.json'
if import('fs').exists(field_strings)
  http_tests += 'structured_fields.c'
  http_test_deps += dependency('jansson')
endif

test('http',
  executable('http', http_tests,
    c_args: '-DSTRUCTURED_FIELD_STRINGS="@0@"'.format(field_strings),
    dependencies: http_test_deps,
  ),
  suite: 'http', env: test_env, timeout: 120,
)

http_exchanges = executable('http-exchanges', 'exchanges.c', dependencies: http_fixture_dep)
foreach kind : store_kinds
  test('http on ' + kind, with_store, args: [kind, http_exchanges],
    suite: 'http', env: test_env, timeout: 120,
  )
endforeach

if not idem_microhttpd_dep.found()
  subdir_done()
endif

adapter_objects = libidem_microhttpd.get_shared_lib().extract_all_objects(recursive: false)

test('microhttpd',
  executable('microhttpd', 'microhttpd.c',
    objects: adapter_objects,
    dependencies: [http_fixture_dep, microhttpd_dep],
  ),
  suite: 'http', env: test_env, timeout: 120,
)

test('http examples',
  executable('http-examples', 'examples.c',
    c_args: [
      '-DHTTP_PAYMENTS="@0@"'.format(http_payments.full_path()),
      '-DHTTP_LIBEVENT="@0@"'.format(http_libevent.full_path()),
    ],
    dependencies: criterion_dep,
  ),
  depends: [http_payments, http_libevent],
  suite: ['http', 'examples'], env: test_env, timeout: 180,
)

http_race = executable('http-race', 'race.c',
  objects: adapter_objects,
  dependencies: [http_internal_dep, microhttpd_dep],
)
foreach kind : ['memory', 'redis']
  if kind in store_kinds
    test('http races on ' + kind, with_store, args: [kind, http_race],
      suite: 'race', env: test_env, timeout: 120,
    )
  endif
endforeach

shop_tables = idem_generator.process('shop.h')
on_shop = {'objects': adapter_objects, 'include_directories': include_directories('.')}
http_commands = executable('http-commands', 'commands.c', 'workers.c', 'shop.c', shop_tables,
  dependencies: [http_internal_dep, microhttpd_dep, criterion_dep, allocations_dep], kwargs: on_shop,
)
command_race = executable('http-command-race', 'command_race.c', 'shop.c', shop_tables,
  dependencies: [http_internal_dep, microhttpd_dep], kwargs: on_shop,
)
more_suites = {'memory': '|memory', 'sqlite': '|sql', 'postgresql': '|sql|postgresql'}
foreach kind : store_kinds
  if kind == 'cluster'
    continue # a route adds nothing to what the bus's tests cover there
  endif
  test('routes on commands on ' + kind, with_store,
    args: [kind, http_commands, '--filter', '@(commands|workers' + more_suites.get(kind, '') + ')/*'],
    suite: 'http', env: test_env, timeout: 120,
  )
  if kind in ['redis', 'postgresql']
    test('races of routes on commands on ' + kind, with_store, args: [kind, command_race],
      suite: 'race', env: test_env, timeout: 120,
    )
  endif
endforeach
