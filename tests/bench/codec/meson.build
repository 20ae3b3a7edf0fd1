benchmark('codec',
  executable('codec_bench', 'codec_bench.c', 'direct.c', idem_generator.process('shapes.h'),
    dependencies: bench_dep,
  ),
  timeout: 0,
)
