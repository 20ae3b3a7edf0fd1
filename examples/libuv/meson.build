libuv_example = executable('libuv-refunds', 'main.c', idem_locking_generator.process('refunds.h'),
  dependencies: [idem_dep, dependency('libuv')],
)
test('libuv example', libuv_example, suite: 'examples', env: test_env)
