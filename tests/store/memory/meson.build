test('memory',
  executable('memory_test', 'capacity_test.c', dependencies: [criterion_dep, allocations_dep]),
  suite: 'store', env: test_env, timeout: 120,
)
