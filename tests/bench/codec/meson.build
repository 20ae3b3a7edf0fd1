shapes = idem_generator.process('shapes.h')
shapes_work = static_library('shapes-work', 'direct.c', 'work.c', dependencies: bench_dep)

benchmark('codec',
  executable('codec_bench', 'codec_bench.c', shapes, link_with: shapes_work, dependencies: bench_dep),
  timeout: 0,
)

shapes_bench = executable('shapes_bench', 'shapes_bench.c', shapes,
  c_args: '-Wno-missing-field-initializers',
  link_with: shapes_work,
  dependencies: bench_dep,
)
foreach kind : store_kinds
  benchmark(kind + '-shapes', with_store, args: [kind, shapes_bench], timeout: 0)
endforeach

benchmark('json',
  executable('json_bench', 'json_bench.c', idem_generator.process('bodies.h'), dependencies: bench_dep),
  timeout: 0,
)
