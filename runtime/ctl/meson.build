idemctl = executable('idemctl',
  'arguments.c', 'input.c', 'json.c', 'list.c', 'lock.c', 'main.c', 'outbox.c', 'output.c', 'record.c',
  'result.c', 'settle.c', 'upkeep.c', '../http/stored.c',
  c_args: [strict_args, '-DIDEM_VERSION="@0@"'.format(meson.project_version())],
  dependencies: internal_dep,
  install: true,
)
install_man('../../docs/idemctl.1')
