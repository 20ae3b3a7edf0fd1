ctl_bench = executable('ctl-bench', 'ctl_bench.c', dependencies: bench_dep)

foreach kind : store_kinds
  if kind != 'memory'
    benchmark(kind + '-ctl', with_store, args: [kind, ctl_bench, idemctl, ctl_seed], timeout: 0)
  endif
endforeach
