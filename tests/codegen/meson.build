workspace_args = [
  '-DGEN="@0@"'.format(idem_gen.full_path()),
  '-DSOURCE="@0@"'.format(meson.project_source_root()),
  '-DHEADERS_FROM_BINDIR="@0@"'.format(headers_from_bindir),
]

test('idem-gen',
  executable('test_idem_gen',
    'workspace.c', 'test_command_line.c', 'test_diagnostics.c', 'test_events.c',
    'test_extents.c', 'test_guards.c', 'test_lock.c', 'test_openapi.c', 'test_output.c', 'test_real_headers.c',
    c_args: workspace_args,
    dependencies: criterion_dep,
  ),
  depends: idem_gen,
  suite: 'codegen',
  env: test_env,
  timeout: 300,
)

test('tables',
  executable('test_tables', 'test_tables.c',
    idem_generator.process('golden/keys.h', 'golden/system.h', 'golden/types.h', 'golden/unions.h'),
    include_directories: 'golden',
    dependencies: criterion_dep,
  ),
  suite: 'codegen',
  env: test_env,
  timeout: 120,
)

protobuf = custom_target('order.pb-c',
  input: 'foreign/order.proto',
  output: ['order.pb-c.c', 'order.pb-c.h'],
  command: [find_program('protoc-c'), '--c_out=@OUTDIR@', '-I@CURRENT_SOURCE_DIR@/foreign', 'order.proto'],
)
foreign_map = custom_target('foreign.idem',
  input: 'foreign/foreign.h',
  output: ['foreign.idem.c', 'foreign.idem.h'],
  depfile: 'foreign.idem.d',
  depends: protobuf,
  command: [
    idem_gen, '-o', '@OUTDIR@/foreign', '--no-lock', '--depfile', '@DEPFILE@', '@INPUT@', '--',
    '-D_GNU_SOURCE', '-I@OUTDIR@',
  ],
)
test('foreign types',
  executable('test_foreign', 'foreign/test_foreign.c', protobuf, foreign_map,
    include_directories: 'foreign',
    dependencies: [criterion_dep, dependency('libprotobuf-c')],
  ),
  suite: 'codegen',
  env: test_env,
  timeout: 120,
)

test('short-enums',
  executable('test_short_enums', 'short_enums.c', idem_generator.process('short_enums.h'),
    c_args: ['-fshort-enums', '-funsigned-char'],
    dependencies: support_dep,
  ),
  suite: 'codegen',
  env: test_env,
  timeout: 120,
)

test('random changes',
  executable('test_changes', 'workspace.c', 'changes/draft.c', 'changes/property.c',
    'changes/source.c',
    c_args: workspace_args,
    dependencies: criterion_dep,
  ),
  depends: idem_gen,
  suite: 'codegen',
  env: test_env,
  timeout: 300,
)

formerly_builds = []
formerly_paths = []
foreach version : ['earlier', 'later']
  formerly_builds += executable('worker_' + version, 'formerly/worker.c',
    idem_generator.process('formerly' / version + '.h'),
    c_args: '-D' + version.to_upper(),
    include_directories: 'formerly',
    dependencies: support_dep,
  )
  formerly_paths += '-D@0@="@1@"'.format(version.to_upper(), formerly_builds[-1].full_path())
endforeach
formerly_race = executable('test_formerly', 'formerly/race.c',
  c_args: formerly_paths,
  dependencies: criterion_dep,
)
foreach kind : store_kinds
  if kind != 'memory'
    test('two builds race on ' + kind, with_store, args: [kind, formerly_race],
      depends: formerly_builds, suite: 'codegen', env: test_env, timeout: 120,
    )
  endif
endforeach
