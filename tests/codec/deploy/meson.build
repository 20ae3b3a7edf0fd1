if '-DIDEM_WITH_REDIS' not in core_args
  subdir_done()
endif

builds = []
build_paths = []
foreach version : ['before', 'after']
  builds += executable('service_' + version, 'service.c', idem_generator.process(version + '.h'),
    c_args: '-D' + version.to_upper(),
    dependencies: support_dep,
  )
  build_paths += '-D@0@="@1@"'.format(version.to_upper(), builds[-1].full_path())
endforeach

test('deploy',
  executable('deploy_test', 'deploy_test.c', c_args: build_paths, dependencies: criterion_dep),
  depends: builds, suite: 'codec', env: test_env, timeout: 120,
)
