if idem_http_dep.found()
  benchmark('http-fingerprints',
    executable('http-fingerprints', 'fingerprints.c', dependencies: [http_internal_dep, bench_dep]),
    timeout: 0,
  )
endif

if not idem_microhttpd_dep.found() or not hiredis_dep.found()
  subdir_done()
endif

http_load = {
  'c_args': [
    '-Wno-missing-field-initializers',
    '-DHTTP_PAYMENTS="@0@"'.format(http_payments.full_path()),
    '-DPEERS="@0@"'.format(meson.project_source_root() / 'tests/bench/peers'),
  ],
  'dependencies': bench_dep,
}
http_requests = executable('http-requests', 'requests.c', 'load.c', kwargs: http_load)
foreach store : ['memory', 'relaxed', 'synced']
  benchmark('http-peers-' + store, http_requests, args: store, depends: http_payments, timeout: 0)
endforeach

benchmark('http-commands',
  executable('http-commands', 'commands.c', 'load.c', idem_generator.process('charges.h'),
    kwargs: http_load + {'dependencies': [bench_dep, http_internal_dep, microhttpd_dep]},
    objects: adapter_objects,
  ),
  depends: http_payments,
  timeout: 0,
)

http_stores = executable('http-stores', 'stores.c', 'load.c', kwargs: http_load)
foreach kind : store_kinds
  benchmark(kind + '-http', with_store, args: [kind, http_stores], depends: http_payments, timeout: 0)
endforeach
