benchmark('generator',
  executable('bench_generator', 'generator.c', dependencies: bench_dep),
  args: [idem_gen.full_path(), meson.project_source_root() / 'include'],
  depends: idem_gen,
  timeout: 0,
)
