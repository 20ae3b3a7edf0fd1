# The fuzzers use these types too.
codec_samples_dep = declare_dependency(
  sources: [idem_generator.process('samples.h'), files('samples.c')],
  include_directories: include_directories('.'),
)

codec_sources = [
  idem_generator.process('versions.h', 'keyed.h'),
  'decode_test.c', 'encode_test.c', 'evolution_test.c', 'fingerprint_test.c', 'helpers.c',
  'identity_test.c', 'json_test.c', 'outcome_test.c', 'property_test.c',
]
codec_deps = [criterion_dep, codec_samples_dep, cc.find_library('m')]

msgpack_suite = meson.project_source_root() / '../shared/data/msgpack-test-suite/dist/msgpack-test-suite.json'
if import('fs').exists(msgpack_suite)
  codec_sources += 'suite_test.c'
  codec_deps += dependency('jansson')
endif

test('codec',
  executable('codec_test', codec_sources,
    c_args: ['-DMSGPACK_TEST_SUITE="@0@"'.format(msgpack_suite), '-Wno-missing-field-initializers'],
    dependencies: codec_deps,
  ),
  suite: 'codec', env: test_env, timeout: 120,
)

subdir('deploy')
