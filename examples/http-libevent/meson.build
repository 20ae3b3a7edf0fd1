if idem_http_dep.found()
  http_libevent = executable('http-libevent', 'main.c',
    c_args: strict_args,
    dependencies: [idem_http_dep, dependency('libevent')],
  )
endif
