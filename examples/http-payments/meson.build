if idem_microhttpd_dep.found()
  http_payments = executable('http-payments', 'main.c', idem_locking_generator.process('payments.h'),
    c_args: strict_args,
    dependencies: [idem_microhttpd_dep, threads_dep],
  )
endif
