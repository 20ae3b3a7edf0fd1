runtime_includes = [public_includes, include_directories('.')]

threads_dep = dependency('threads')
msgpack_dep = dependency('msgpack-c', 'msgpack')
crypto_dep = dependency('libcrypto', version: '>=3.0')

# Each folder adds to idem-core, or adds the library idem-NAME.
core_sources = []
libraries = {}
core_args = []

subdir('base')
subdir('codec')
subdir('store')
subdir('bus')
subdir('events')
subdir('outbox')
subdir('testing')

# With -fexceptions, the bus cleans up when a C++ handler throws.
runtime_build = {
  'c_args': strict_args + core_args + '-fexceptions' + cc.get_supported_arguments('-fno-semantic-interposition',
    '-ftls-model=initial-exec'),
  'include_directories': runtime_includes,
  'gnu_symbol_visibility': 'hidden',
}

# These hold no state, so each library takes what it uses of them and none has to export them.
core_deps = [threads_dep, msgpack_dep, crypto_dep]
libbase = static_library('idem-base', base_sources, codec_sources, store_helper_sources,
  dependencies: core_deps, kwargs: runtime_build,
)

private_symbols = configure_file(input: 'private.map.in', output: 'private.map',
  configuration: {'VERSION': meson.project_version()},
)
link_args = cc.get_supported_link_arguments('-Wl,--undefined-version') + [
  '-Wl,--version-script=' + meson.current_build_dir() / 'private.map',
]
# Before 1.0, each minor version has an ABI of its own.
version = meson.project_version().split('.')
installed = runtime_build + {
  'soversion': version[0] == '0' ? '0.' + version[1] : version[0],
  'link_depends': private_symbols,
  'version': meson.project_version(),
  'install': true,
  'install_rpath': '$ORIGIN',
}

libidem_core = both_libraries('idem-core', core_sources,
  dependencies: core_deps, link_with: libbase, link_args: link_args, kwargs: installed,
)
generator_path = 'idem_gen=' + '${prefix}' / get_option('bindir') / 'idem-gen'
pkgconfig.generate(libidem_core,
  description: 'The bus, events and the memory store of idem', variables: generator_path,
)

# The structs that the libraries share may change in any release. Asking for one private symbol
# makes a mix of versions fail to load.
on_core = installed + {
  'link_with': [libidem_core, libbase],
  'link_args': link_args + ['-Wl,--exclude-libs,libidem-base.a', '-Wl,-u,idem_memory_open'],
}

parts = {'idem-core': libidem_core}
stores = []
client_deps = []
foreach name, part : libraries
  library = both_libraries('idem-' + name, part['sources'],
    dependencies: [threads_dep, part.get('dependencies', [])], kwargs: on_core,
  )
  pkgconfig.generate(library,
    description: part['description'], requires: libidem_core, variables: generator_path,
  )
  parts = {'idem-' + name: library} + parts
  stores += name == 'testing' ? [] : library
  client_deps += part.get('dependencies', [])
endforeach

all_parts = []
part_flags = []
objects = []
foreach name, library : parts
  all_parts += library
  part_flags += '-l' + name
  objects += library.extract_all_objects(recursive: false)
endforeach

# libidem.so loads every store. libidem.a holds all the parts.
libidem = shared_library('idem', 'open.c',
  kwargs: on_core + {'link_with': stores + on_core['link_with']},
)
libidem_static = static_library('idem', 'open.c',
  objects: objects, link_with: libbase, dependencies: core_deps + client_deps, install: true,
  kwargs: runtime_build,
)
idem_dep = declare_dependency(link_with: [libidem, all_parts], include_directories: public_includes)

# A program loads only the parts that it calls, whatever its compiler's default.
pkgconfig.generate(name: 'idem',
  description: 'A command bus that makes retries safe',
  libraries: ['-L${libdir}', '-Wl,--push-state,--as-needed', '-lidem', part_flags, '-Wl,--pop-state'],
  libraries_private: core_deps + client_deps,
  variables: generator_path,
)

# For a parent project. The first of the two also answers one that does not say `static`.
foreach static : get_option('default_library') == 'static' ? [true, false] : [false, true]
  foreach name, shared : parts + {'idem': [libidem, all_parts]}
    meson.override_dependency(name,
      declare_dependency(
        link_with: static ? libidem_static : [shared, libidem_core],
        include_directories: public_includes,
        variables: {'idem_gen': 'idem-gen'},
      ),
      static: static,
    )
  endforeach
endforeach

# For programs in this tree that use more than the public interface.
internal_dep = declare_dependency(
  link_with: libidem_static,
  include_directories: runtime_includes,
  compile_args: core_args,
  dependencies: core_deps + client_deps,
)

subdir('http')
subdir('kafka')
subdir('ctl')
