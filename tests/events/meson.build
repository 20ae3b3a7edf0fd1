orders_table = custom_target(
  input: 'orders.h',
  output: ['orders.idem.c', 'orders.idem.h'],
  command: [idem_gen, '--no-lock', '-o', '@OUTDIR@/orders', '@INPUT@'],
)
world_dep = declare_dependency(
  sources: orders_table[1],
  link_with: static_library('world', 'world.c', orders_table, dependencies: support_dep),
  compile_args: '-Wno-missing-field-initializers',
  dependencies: support_dep,
)
events_fixture_dep = declare_dependency(
  link_with: static_library('events-fixture', 'fixture.c', dependencies: [world_dep, criterion_dep]),
  dependencies: [world_dep, criterion_dep],
)

events = executable('events', 'crashes.c', 'duplicates.c', 'failures.c', 'faults.c', 'interface.c',
  'sweeps.c', 'redis' in store_kinds ? 'outcomes.c' : [],
  dependencies: [events_fixture_dep, allocations_dep],
)
volume = executable('events-volume', 'volume.c', dependencies: [world_dep, broker_dep])

suites_by_store = {
  'memory': 'faults|interface|sweeps',
  'redis': 'crashes|outcomes',
  'cluster': 'crashes',
  'sqlite': 'crashes|transactions',
  'postgresql': 'crashes|transactions|postgresql',
}
foreach kind : store_kinds
  only = '@(duplicates|failures|' + suites_by_store[kind] + ')/*'
  test('events on ' + kind, with_store, args: [kind, events, '--jobs', '4', '--filter', only],
    suite: 'events', env: test_env, timeout: 240,
  )
endforeach
test('event races', with_store, args: ['memory', volume, 'memory', '20000'],
  suite: 'race', env: test_env, timeout: 120,
)

if rdkafka_dep.found()
  # A killed consumer needs a store that outlives it.
  kind = 'redis' in store_kinds ? 'redis' : store_kinds[-1]
  kafka_fixture_dep = declare_dependency(
    link_with: static_library('kafka-fixture', 'kafka_fixture.c',
      dependencies: [events_fixture_dep, broker_dep],
    ),
    include_directories: '.',
    dependencies: [events_fixture_dep, broker_dep],
  )
  kafka = executable('events-kafka', 'kafka.c', 'settings.c', dependencies: kafka_fixture_dep)
  test('events through kafka', with_store,
    args: [kind, kafka, '--jobs', '20', kind == 'memory' ? ['--filter', '!(killed)/*'] : []],
    suite: 'events', env: test_env, timeout: 300, priority: 2,
  )
  test('100,000 events through kafka', with_store, args: [kind, volume, 'kafka', '100000'],
    suite: ['events', 'long'], env: test_env, timeout: 300, priority: 2,
  )
  test('events example through kafka', with_broker,
    args: events_example, suite: 'events', env: test_env, timeout: 180,
  )
endif
