project('idem', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=release', 'pkgconfig.relocatable=true'],
)

cc = meson.get_compiler('c')
pkgconfig = import('pkgconfig')

add_project_arguments('-D_GNU_SOURCE', language: 'c')
add_project_arguments('-D_GNU_SOURCE', language: 'c', native: true)

# For the product's source; tests get the usual warnings only.
strict_args = cc.get_supported_arguments(
  '-Wconversion', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wcast-qual',
  '-Wwrite-strings', '-Wformat=2', '-Wundef', '-Wvla',
)

subdir('include')
subdir('runtime')
subdir('codegen')

subdir('examples/shop')

if get_option('tests')
  subdir('tests/support')
  subdir('examples')
  subdir('tests')
endif
if get_option('benchmarks')
  subdir('tests/bench')
endif
