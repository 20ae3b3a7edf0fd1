if not hiredis_dep.found()
  subdir_done()
endif

# These mostly wait for servers, so more run at once than there are cores.
test('redis',
  executable('redis_test', 'fixture.c', 'conformance_test.c', dependencies: criterion_dep),
  args: ['--jobs', '4'], suite: 'store', env: test_env, timeout: 300,
)
