generator_feature = get_option('generator').disable_auto_if(meson.is_cross_build())

# libclang has no pkg-config file.
libclang_dep = dependency('', required: false)
if generator_feature.allowed() and not meson.is_cross_build()
  libclang_prefixes = [get_option('libclang_prefix')]
  if libclang_prefixes == ['']
    llvm_config = find_program('llvm-config', required: false)
    libclang_prefixes = []
    if llvm_config.found()
      libclang_prefixes += run_command(llvm_config, '--prefix', check: true).stdout().strip()
    endif
    foreach age : range(28)
      libclang_prefixes += '/usr/lib/llvm-@0@'.format(40 - age)
    endforeach
    libclang_prefixes += '/usr'
  endif

  foreach prefix : libclang_prefixes
    if not libclang_dep.found() and import('fs').is_file(prefix / 'include/clang-c/Index.h')
      libclang = cc.find_library('clang', dirs: [prefix / 'lib', prefix / 'lib64'], required: false)
      if libclang.found()
        libclang_folder = prefix / 'lib'
        libclang_dep = declare_dependency(
          dependencies: libclang,
          include_directories: include_directories(prefix / 'include', is_system: true),
        )
      endif
    endif
  endforeach
  generator_feature.require(libclang_dep.found(),
    error_message: 'libclang was not found; install libclang-dev, or set -Dlibclang_prefix',
  )
endif

# idem-gen finds idem's headers by a relative path, so an installed tree can be moved.
headers_from_bindir = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('includedir'),
  check: true,
).stdout().strip()

if libclang_dep.found()
  run_command('ln', '-sfn', meson.project_source_root() / 'include',
    meson.current_build_dir() / 'idem-gen.headers',
    check: true,
  )

  idem_gen = executable('idem-gen',
    'annotation.c', 'flags.c', 'main.c', 'model.c', 'options.c', 'output.c', 'plan.c',
    'base/diagnostics.c', 'base/memory.c', 'base/table.c', 'base/text.c',
    'scan/annotations.c', 'scan/database.c', 'scan/declarations.c', 'scan/parse.c', 'scan/foreign.c',
    'scan/numbers.c', 'scan/source.c', 'scan/types.c',
    'check/annotations.c', 'check/check.c', 'check/commands.c', 'check/key_functions.c',
    'check/events.c', 'check/keys.c', 'check/layouts.c', 'check/lengths.c', 'check/mentions.c',
    'check/defaults.c', 'check/formerly.c', 'check/recovery.c', 'check/route_fields.c', 'check/routes.c', 'check/extents.c', 'check/foreign.c', 'check/shapes.c',
    'emit/commands.c', 'emit/events.c', 'emit/files.c', 'emit/list.c', 'emit/members.c',
    'emit/routes.c', 'emit/types.c',
    'lock/breaks.c', 'lock/describe.c', 'lock/facts.c', 'lock/identities.c', 'lock/lock.c',
    'lock/names.c', 'lock/types.c', 'lock/values.c',
    'openapi/document.c', 'openapi/openapi.c', 'openapi/schemas.c',
    base_sources, http_pattern_sources,
    c_args: strict_args + [
      '-DIDEM_VERSION="@0@"'.format(meson.project_version()),
      '-DIDEM_HEADERS_INSTALLED="@0@"'.format(headers_from_bindir),
      '-DIDEM_HEADERS_IN_BUILD="idem-gen.headers"',
    ],
    include_directories: runtime_includes,
    dependencies: [libclang_dep, threads_dep],
    install: true,
    install_rpath: libclang_folder,
  )
  meson.override_find_program('idem-gen', idem_gen)
  install_man('../docs/idem-gen.1')
else
  idem_gen = find_program('idem-gen', native: true, required: get_option('tests'))
endif

# idem_generator.process('shop.h') gives shop.idem.c and shop.idem.h. Its `extra_args` are
# compiler flags. The examples use idem_locking_generator, and have their lock files checked in.
if idem_gen.found()
  generator_outputs = ['@BASENAME@.idem.c', '@BASENAME@.idem.h']
  generator_arguments = [
    '-o', '@BUILD_DIR@/@BASENAME@', '--depfile', '@DEPFILE@', '@INPUT@', '--',
    '-D_GNU_SOURCE',
    '-I' + meson.project_source_root() / 'include',
    '-idirafter', msgpack_dep.get_variable(pkgconfig: 'includedir', default_value: '/usr/include'),
    '@EXTRA_ARGS@',
  ]
  idem_generator = generator(idem_gen,
    output: generator_outputs,
    depfile: '@BASENAME@.idem.d',
    arguments: ['--no-lock'] + generator_arguments,
  )
  idem_locking_generator = generator(idem_gen,
    output: generator_outputs,
    depfile: '@BASENAME@.idem.d',
    arguments: generator_arguments,
  )
endif

subdir('cmake')
