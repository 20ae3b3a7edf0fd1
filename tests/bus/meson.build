# Tests name only the fields that matter to them.
bus_test_args = ['-Wno-missing-field-initializers']

commands_table = custom_target(
  input: 'commands.h',
  output: ['commands.idem.c', 'commands.idem.h'],
  command: [idem_gen, '--no-lock', '-o', '@OUTDIR@/commands', '@INPUT@'],
)
handlers_dep = declare_dependency(
  sources: commands_table[1],
  link_with: static_library('handlers', 'handlers.c', commands_table, dependencies: support_dep),
  compile_args: bus_test_args,
  dependencies: support_dep,
)
fixture_dep = declare_dependency(
  link_with: static_library('fixture', 'fixture.c', dependencies: [handlers_dep, criterion_dep]),
  dependencies: [handlers_dep, criterion_dep],
)

on_any_store = executable('bus',
  'batch.c', 'concurrency.c', 'faults.c', 'keys.c', 'loop.c', 'nested.c',
  'outcomes.c', 'pacing.c', 'processes.c', 'reconcile.c', 'refusals.c', 'settling.c', 'spy.c',
  'starved.c', 'uuids.c',
  'formerly.c', idem_generator.process('former_keys.h'),
  dependencies: [fixture_dep, allocations_dep],
)
in_memory = executable('bus-in-memory', 'doubt.c', 'hooks.c', 'memory.c', 'metrics.c', 'open.c',
  dependencies: [fixture_dep, allocations_dep],
)
recovering = executable('recovering',
  'operating.c', 'recovery.c', 'sealing.c', 'steps.c', 'payouts.c', 'spy.c',
  idem_generator.process('payouts.h'),
  dependencies: fixture_dep,
)
add_languages('cpp', native: false)
unwinding = executable('unwinding', 'unwinding.c', 'exception.cpp', dependencies: fixture_dep)
recovery_race = executable('recovery-race', 'recovery_race.c', idem_generator.process('payouts.h'),
  c_args: bus_test_args, dependencies: support_dep,
)
bus_race = executable('bus-race', 'race.c', dependencies: handlers_dep)

test('bus', in_memory, suite: 'bus', env: test_env, timeout: 120)
foreach kind : store_kinds
  only = kind == 'memory' ? ['--filter', '!(processes)/*'] : []
  test('bus on ' + kind, with_store, args: [kind, on_any_store, '--jobs', '4', only],
    suite: 'bus', env: test_env, timeout: 240, priority: 1,
  )
  test('recovery on ' + kind, with_store, args: [kind, recovering, '--jobs', '4'],
    suite: 'bus', env: test_env, timeout: 120,
  )
  test('unwinding on ' + kind, with_store, args: [kind, unwinding, '--jobs', '4'],
    suite: 'bus', env: test_env, timeout: 120,
  )
  test('recovery races on ' + kind, with_store, args: [kind, recovery_race],
    suite: 'race', env: test_env, timeout: 120,
  )
  test('bus races on ' + kind, with_store, args: [kind, bus_race],
    suite: 'race', env: test_env, timeout: 120,
  )
endforeach

if 'postgresql' in store_kinds
  test('recovery on pgbouncer', with_store, args: ['pgbouncer', recovering, '--jobs', '4'],
    suite: 'bus', env: test_env, timeout: 120,
  )
endif

if 'cluster' in store_kinds
  test('shards', executable('shards', 'shards.c', dependencies: fixture_dep), args: ['--jobs', '4'],
    suite: 'bus', env: test_env, timeout: 120,
  )
endif

test('shop demo', shop_demo, suite: 'examples', env: test_env)
