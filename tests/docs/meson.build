root = meson.project_source_root()
flags = ['-D_GNU_SOURCE', '-I' + root / 'include']
if libpq_dep.found()
  flags += '-I' + libpq_dep.get_variable(pkgconfig: 'includedir')
endif
test('code in the docs', find_program('compile.sh'),
  args: [idem_gen.full_path(), cc.cmd_array()[-1], flags],
  depends: idem_gen,
  workdir: root,
  suite: 'docs',
  env: test_env,
  timeout: 120,
)
test('alerts in the docs', find_program('alerts.sh'), workdir: root, suite: 'docs', env: test_env)
test('links in the docs', find_program('links.sh'), workdir: root, suite: 'docs', env: test_env)

if sqlite_dep.found()
  sanitizers = get_option('b_sanitize')
  test('programs in the guides', find_program('guides.sh'),
    args: [meson.project_build_root(), cc.cmd_array()[-1], flags,
           sanitizers == 'none' ? [] : '-fsanitize=' + sanitizers],
    depends: [idem_gen, idemctl, libidem, all_parts],
    workdir: root,
    suite: ['docs', 'long'],
    env: test_env,
    timeout: 120,
  )
endif
