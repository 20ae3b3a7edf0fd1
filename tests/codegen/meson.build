test('idem-gen',
  executable('test_idem_gen',
    'workspace.c', 'test_command_line.c', 'test_diagnostics.c', 'test_guards.c', 'test_output.c',
    c_args: [
      '-DGEN="@0@"'.format(idem_gen.full_path()),
      '-DSOURCE="@0@"'.format(meson.project_source_root()),
      '-DHEADERS_FROM_BINDIR="@0@"'.format(headers_from_bindir),
    ],
    dependencies: criterion_dep,
  ),
  depends: idem_gen,
  suite: 'codegen',
  env: test_env,
  timeout: 300,
)

# The generated code leaves widths and signs to the compiler.
foreach name, flags : {'tables': [], 'tables-short-enums': ['-fshort-enums', '-funsigned-char']}
  test(name,
    executable('test_' + name, 'test_tables.c',
      idem_generator.process('golden/keys.h', 'golden/system.h', 'golden/types.h', 'golden/unions.h'),
      c_args: flags,
      include_directories: 'golden',
      dependencies: criterion_dep,
    ),
    suite: 'codegen',
    env: test_env,
    timeout: 120,
  )
endforeach
