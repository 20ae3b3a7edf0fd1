# Without these, leaks and undefined behaviour exit with 0.
test_env = environment({
  'ASAN_OPTIONS': 'abort_on_error=1',
  'UBSAN_OPTIONS': 'halt_on_error=1:abort_on_error=1:print_stacktrace=1',
  'TSAN_OPTIONS': 'halt_on_error=1:die_after_fork=0',
  'TMPDIR': '/var/tmp', # /tmp may be in memory, where a SQLite store is refused
})

support_includes = include_directories('..')

# Each kind of test server adds its file. None needs Criterion, so race tests can use them.
support_sources = files('fixture.c', 'process.c', 'http/client.c')
subdir('redis')
subdir('postgresql')
support_sources += get_option('b_coverage') ? files('coverage.c') : []

support_dep = declare_dependency(
  link_with: static_library('support', support_sources,
    include_directories: support_includes,
    dependencies: internal_dep,
  ),
  include_directories: support_includes,
  link_args: get_option('b_coverage') ? ['-Wl,--wrap=_exit'] : [],
  dependencies: internal_dep,
)

criterion_dep = [support_dep, dependency('criterion')]
criterion_dep += declare_dependency(
  link_with: static_library('check', 'check.c', dependencies: criterion_dep),
  link_whole: static_library('runner', 'runner.c', dependencies: criterion_dep),
)

wrapped = []
foreach function : ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'strdup', 'strndup', 'free']
  wrapped += '-Wl,--wrap=' + function
endforeach
allocations_dep = declare_dependency(sources: files('allocations.c'), link_args: wrapped)

subdir('kafka')

# test(NAME, with_store, args: [KIND, PROGRAM]) for each KIND in store_kinds.
with_store = executable('with-store', 'with-store.c', dependencies: support_dep)
store_kinds = ['memory']
store_kinds += '-DIDEM_WITH_REDIS' in core_args ? ['redis', 'cluster'] : []
store_kinds += '-DIDEM_WITH_SQLITE' in core_args ? ['sqlite'] : []
store_kinds += '-DIDEM_WITH_POSTGRESQL' in core_args ? ['postgresql'] : []
