if idem_http_dep.found()
  benchmark('http-fingerprints',
    executable('http-fingerprints', 'fingerprints.c', dependencies: [http_internal_dep, bench_dep]),
    timeout: 0,
  )
endif

if idem_microhttpd_dep.found() and hiredis_dep.found()
  benchmark('http',
    executable('http-requests', 'requests.c',
      c_args: [
        '-Wno-missing-field-initializers',
        '-DHTTP_PAYMENTS="@0@"'.format(http_payments.full_path()),
        '-DPEERS="@0@"'.format(meson.project_source_root() / 'tests/bench/peers'),
      ],
      dependencies: [bench_dep, http_client_dep],
    ),
    depends: http_payments,
    timeout: 0,
  )
endif
