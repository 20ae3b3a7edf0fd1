workload_dep = declare_dependency(
  sources: [files('drivers.c', 'handlers.c', 'workload.c'), idem_generator.process('payments.h')],
  compile_args: '-Wno-missing-field-initializers',
  dependencies: [bench_dep, hiredis_dep],
)
dispatch_bench = executable('dispatch', 'bare.c', 'main.c', dependencies: workload_dep)
features_bench = executable('features', 'features.c', dependencies: workload_dep)

foreach part : ['memory', 'redis-1', 'redis-early', 'redis-64', 'redis-synced', 'redis-distant', 'redis-large']
  benchmark(part, dispatch_bench, args: part, timeout: 0,
    env: {'IDEM_PEERS': meson.current_source_dir() / '../peers'},
  )
endforeach
foreach kind : store_kinds
  if kind not in ['memory', 'redis']
    benchmark(kind + '-interfaces', with_store, args: [kind, dispatch_bench, 'store'], timeout: 0)
  endif
  benchmark(kind + '-features', with_store, args: [kind, features_bench], timeout: 0)
endforeach
