runtime_includes = [public_includes, include_directories('.')]

threads_dep = dependency('threads')
msgpack_dep = dependency('msgpack-c', 'msgpack')
crypto_dep = dependency('libcrypto')

# Each part of libidem adds to these.
core_sources = []
core_args = []
core_deps = [threads_dep, msgpack_dep, crypto_dep]

subdir('base')
subdir('codec')
subdir('store')
subdir('bus')
subdir('events')

tuning_args = cc.get_supported_arguments('-fno-semantic-interposition')

# Distributions' libpq.pc names static libraries that they do not ship. If idem.pc required it,
# `pkg-config --static` would give flags that cannot link.
libidem_deps = []
foreach dep : core_deps
  if dep.name() == 'libpq' and dep.type_name() == 'pkgconfig' and not get_option('prefer_static')
    dep = declare_dependency(
      compile_args: '-isystem' + dep.get_variable('includedir'),
      dependencies: cc.find_library('pq', dirs: dep.get_variable('libdir')),
    )
  endif
  libidem_deps += dep
endforeach

private_symbols = configure_file(input: 'private.map.in', output: 'private.map',
  configuration: {'VERSION': meson.project_version()},
)

libidem = both_libraries('idem', core_sources,
  c_args: strict_args + tuning_args + core_args,
  include_directories: runtime_includes,
  dependencies: libidem_deps,
  # A name lookup that hangs can outlive a failed open, so the code must stay mapped.
  link_args: ['-Wl,-z,nodelete', '-Wl,--version-script=' + meson.current_build_dir() / 'private.map'],
  link_depends: private_symbols,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
)

idem_dep = declare_dependency(link_with: libidem, include_directories: public_includes)

# For a parent project. The first of the two also answers one that does not say `static`.
foreach static : get_option('default_library') == 'static' ? [true, false] : [false, true]
  meson.override_dependency('idem',
    declare_dependency(
      link_with: static ? libidem.get_static_lib() : libidem.get_shared_lib(),
      include_directories: public_includes,
      variables: {'idem_gen': 'idem-gen'},
    ),
    static: static,
  )
endforeach

# For programs in this tree that use more than the public interface.
internal_dep = declare_dependency(
  link_with: libidem.get_static_lib(),
  include_directories: runtime_includes,
  compile_args: core_args,
  dependencies: core_deps,
)

pkgconfig.generate(libidem,
  description: 'A command bus that makes retries safe',
  variables: ['idem_gen=' + '${prefix}' / get_option('bindir') / 'idem-gen'],
)

subdir('http')
subdir('kafka')
subdir('ctl')
