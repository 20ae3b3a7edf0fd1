if idem_http_dep.found()
  http_libevent = executable('http-libevent', 'main.c', idem_locking_generator.process('api.h'),
    c_args: strict_args,
    dependencies: [idem_http_dep, dependency('libevent')],
  )
endif
