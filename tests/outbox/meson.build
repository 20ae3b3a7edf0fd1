notes_table = custom_target(
  input: 'notes.h',
  output: ['notes.idem.c', 'notes.idem.h'],
  command: [idem_gen, '--no-lock', '-o', '@OUTDIR@/notes', '@INPUT@'],
)
notes_dep = declare_dependency(
  sources: notes_table[1],
  link_with: static_library('notes', 'script.c', 'spy.c', notes_table, dependencies: support_dep),
  dependencies: support_dep,
)

foreach store : sql_stores
  database = files('../store/sql' / store + '_database.c')
  program = executable('outbox_' + store, 'emit_test.c', 'fixture.c', 'operating_test.c',
    'relay_test.c', store + '_test.c', '../store/sql/main.c', database,
    c_args: '-DIDEMCTL="@0@"'.format(idemctl.full_path()),
    dependencies: [notes_dep, criterion_dep, allocations_dep],
  )
  test('outbox on ' + store, program,
    suite: 'outbox', depends: idemctl, env: test_env, timeout: 300,
  )
  test('outbox races on ' + store,
    executable('outbox_race_' + store, 'race.c', database, dependencies: notes_dep),
    suite: 'race', env: test_env, timeout: 300,
  )

  foreach way : store == 'postgresql' ? ['pooler', 'pool'] : []
    test('outbox through a ' + way, find_program('env'),
      args: ['OUTBOX_WAY=' + way, program, '--filter', '@(emit|relay|writers)/*'],
      suite: ['outbox', 'long'], env: test_env, timeout: 300,
    )
  endforeach
endforeach
