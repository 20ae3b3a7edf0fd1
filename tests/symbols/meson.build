# The pinned list is that of a build with every feature.
if store_kinds.length() == 5 and idem_microhttpd_dep.found() and rdkafka_dep.found()
  shared = [libidem]
  foreach library : all_parts + [libidem_http, libidem_microhttpd, libidem_kafka]
    shared += library.get_shared_lib()
  endforeach
  test('exported symbols', find_program('check.sh'), args: [libidem_static, shared],
    suite: 'symbols',
  )
endif
