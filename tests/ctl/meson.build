ctl_seed = executable('ctl-seed', 'seed.c', idem_generator.process('orders.h'),
  dependencies: support_dep,
)
ctl_sweep = executable('ctl-sweep', 'sweep.c',
  objects: idemctl.extract_objects('json.c'),
  dependencies: support_dep,
)

ctl_lock = custom_target(
  input: 'kinds.h',
  output: ['kinds.lock', 'kinds.idem.c', 'kinds.idem.h'],
  command: [find_program('sh'), '-c', 'rm -f "$1" && "$0" --lock "$1" -o "$2" "$3"', idem_gen,
            '@OUTPUT0@', '@OUTDIR@/kinds', '@INPUT@'],
)

ctl_answer = executable('ctl-answer', 'answer.c', ctl_lock[1], ctl_lock[2], dependencies: support_dep)

ctl_env = test_env
ctl_env.set('ANSWER', ctl_answer.full_path())
ctl_env.set('LOCK', ctl_lock[0].full_path())
ctl_env.set('IDEMCTL', idemctl.full_path())
ctl_env.set('SEED', ctl_seed.full_path())
ctl_env.set('SWEEP', ctl_sweep.full_path())
ctl_test = {
  'suite': 'ctl', 'env': ctl_env, 'depends': [idemctl, ctl_answer, ctl_seed, ctl_sweep, ctl_lock], 'timeout': 120,
}

test('usage', find_program('usage.sh'), kwargs: ctl_test)
foreach kind : store_kinds + ('postgresql' in store_kinds ? ['pgbouncer'] : [])
  if kind != 'memory'
    test(kind, with_store, args: [kind, files('store.sh'), kind], kwargs: ctl_test)
  endif
endforeach
if store_kinds.length() > 1
  test('outcomes', with_store, args: [store_kinds[1], files('outcomes.sh')], kwargs: ctl_test)
endif
