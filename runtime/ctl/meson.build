idemctl = executable('idemctl',
  'arguments.c', 'json.c', 'list.c', 'main.c', 'output.c', 'record.c', 'upkeep.c',
  c_args: [strict_args, '-DIDEM_VERSION="@0@"'.format(meson.project_version())],
  dependencies: internal_dep,
  install: true,
)
install_man('../../docs/idemctl.1')
