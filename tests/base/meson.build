test('base', executable('base_test', 'base_test.c', dependencies: [criterion_dep, internal_dep]),
  suite: 'base', env: test_env,
)
