bench_dep = declare_dependency(
  link_with: static_library('measure', 'measure.c', dependencies: support_dep),
  dependencies: support_dep,
)

# `./dev bench NAME` runs the benchmark() of that name.
subdir('dispatch')
subdir('codec')
subdir('generator')
subdir('sql')
subdir('http')
subdir('events')
subdir('outbox')
subdir('ctl')
subdir('recovery')
