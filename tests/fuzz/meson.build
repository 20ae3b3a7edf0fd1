# NAME: what NAME.c needs beyond libidem. fuzz.h says what a target is.
fuzzers = {
  'decode': codec_samples_dep,
  'json': codec_samples_dep,
  'outcome': [],
}
if '-DIDEM_WITH_REDIS' in core_args
  fuzzers += {'redis_url': [], 'redis_value': []}
endif
if '-DIDEM_WITH_POSTGRESQL' in core_args
  fuzzers += {'postgresql_url': []}
endif
if idem_http_dep.found()
  fuzzers += {
    'http_body': http_internal_dep, 'http_head': http_internal_dep, 'http_stored': http_internal_dep,
  }
endif

# The `run` script builds for libFuzzer. Any other build replays the seeds as a test.
with_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')

foreach name, needs : fuzzers
  fuzzer = executable('fuzz_' + name, name + '.c', with_libfuzzer ? [] : 'replay.c',
    link_args: with_libfuzzer ? '-fsanitize=fuzzer' : [],
    dependencies: [support_dep, needs],
  )
  if not with_libfuzzer
    test('fuzz_' + name, fuzzer, args: meson.current_source_dir() / 'seeds' / name,
      suite: 'fuzz', env: test_env, timeout: 120)
  endif
endforeach
