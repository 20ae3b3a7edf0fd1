if not hiredis_dep.found()
  subdir_done()
endif

fake_resolver_dep = declare_dependency(
  sources: 'resolver.c', link_args: '-Wl,--wrap=ares_getaddrinfo',
)

# These mostly wait for servers, so more run at once than there are cores.
test('redis',
  executable('redis_test',
    'admin_test.c', 'cluster_test.c', 'config_test.c', 'conformance_test.c', 'durability_test.c',
    'faults_test.c', 'fixture.c', 'layout_test.c', 'mock.c', 'open_test.c',
    'records_test.c', 'recovery_test.c', 'safety_test.c', 'sentinel_test.c',
    dependencies: [criterion_dep, fake_resolver_dep],
  ),
  args: ['--jobs', '4'], suite: 'store', env: test_env, timeout: 300,
)

test('redis-race',
  executable('redis_race_test', 'race_test.c', dependencies: [support_dep, fake_resolver_dep]),
  suite: 'race', env: test_env, timeout: 120,
)
