test('conformance',
  executable('conformance_test', 'memory_test.c', 'flawed_test.c', 'flawed.c',
    dependencies: criterion_dep,
  ),
  suite: 'store', env: test_env, timeout: 120,
)
