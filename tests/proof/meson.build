if not idem_http_dep.found()
  subdir_done()
endif

proof_lib = static_library('proof',
  'arguments.c', 'checker.c', 'history.c', 'witness.c', 'client/client.c', 'client/commands.c',
  'client/dispatch.c', 'client/messages.c', 'client/requests.c',
  idem_generator.process('client/order.h'),
  include_directories: 'client',
  dependencies: http_internal_dep,
)

payouts_lib = static_library('payouts', 'payouts/books.c', 'payouts/payer.c',
  idem_generator.process('payouts/commands.h'),
  include_directories: 'payouts',
  dependencies: support_dep,
)

test('checker', executable('checker_test', 'checker_test.c', link_with: proof_lib, dependencies: criterion_dep),
  suite: 'proof', env: test_env, timeout: 60)

# simulation/scheduler.c stands in for these. If the bus comes to wait, start a thread, or read the
# time or chance in any other way, that call needs a stand-in too.
simulated_calls = []
foreach call : [
  'clock_gettime', 'eventfd_write', 'getentropy', 'idem_stripe', 'nanosleep', 'poll',
  'pthread_cond_broadcast', 'pthread_cond_signal', 'pthread_cond_timedwait', 'pthread_cond_wait',
  'pthread_create', 'pthread_join', 'pthread_mutex_lock', 'pthread_mutex_unlock',
  'sem_clockwait', 'sem_post', 'sem_wait',
]
  simulated_calls += '-Wl,--wrap=' + call
endforeach

simulation = executable('simulation',
  'simulation/drivers.c', 'simulation/main.c', 'simulation/recovery.c', 'simulation/scheduler.c',
  'simulation/store.c', 'simulation/states.c', 'simulation/world.c',
  link_with: [proof_lib, payouts_lib],
  link_args: simulated_calls,
  dependencies: support_dep,
)
foreach level, schedules : {'states': '20000', 'drivers': '500', 'recovery': '200'}
  arguments = ['--level', level, '--schedules', schedules]
  test('simulation of ' + level, simulation, args: arguments,
    suite: 'proof', env: test_env, timeout: 120)
  test('simulation of ' + level + ' catches sabotage', simulation, args: arguments + '--sabotage',
    suite: 'proof', env: test_env, timeout: 120)
endforeach

if not hiredis_dep.found()
  subdir_done()
endif

soak = executable('soak', 'soak.c', link_with: proof_lib, dependencies: support_dep)
foreach store : ['memory', 'redis']
  test('soak on ' + store, soak, args: ['--store', store, '--dispatches', '40000', '--stretches', '2'],
    suite: ['proof', 'long'], env: test_env, timeout: 120)
endforeach

if not libpq_dep.found()
  subdir_done()
endif

torture = executable('torture',
  'torture/failovers.c', 'torture/faults.c', 'torture/main.c', 'torture/relay.c',
  'torture/replication.c', 'torture/servers.c', 'torture/standbys.c', 'torture/tap.c',
  'torture/workers.c',
  link_with: proof_lib,
  dependencies: support_dep,
)
foreach store, faults : {'redis': '11', 'cluster': '12', 'postgresql': '10'}
  test('torture on ' + store, torture,
    args: ['--store', store, '--dispatches', '3000', '--faults', faults, '--seconds', '30'],
    suite: ['proof', 'long'], env: test_env, timeout: 180)
endforeach
test('torture catches sabotage', torture, args: ['--store', 'redis', '--sabotage', '--seconds', '150'],
  suite: ['proof', 'long'], env: test_env, timeout: 240)
test('torture by failovers', torture, args: ['--store', 'failovers', '--failovers', '4'],
  suite: ['proof', 'long'], env: test_env, timeout: 240, priority: 1)
test('torture by failovers catches relaxed durability', torture,
  args: ['--store', 'replicated-cluster', '--sabotage', '--seconds', '150'],
  suite: ['proof', 'long'], env: test_env, timeout: 240, priority: 1)

recovery_torture = executable('torture-recovery',
  'torture/recovery.c', 'torture/relay.c', 'torture/replication.c', 'torture/servers.c',
  'torture/standbys.c',
  link_with: [proof_lib, payouts_lib],
  dependencies: support_dep,
)
foreach store : ['redis', 'postgresql', 'sqlite']
  test('torture of recovery on ' + store, recovery_torture, args: ['--store', store, '--kills', '12'],
    suite: ['proof', 'long'], env: test_env, timeout: 240)
endforeach
test('torture of recovery catches sabotage', recovery_torture,
  args: ['--store', 'redis', '--kills', '12', '--sabotage'],
  suite: ['proof', 'long'], env: test_env, timeout: 240)
