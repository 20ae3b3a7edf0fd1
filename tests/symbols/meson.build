# The pinned list is that of a build with every feature.
if store_kinds.length() == 5 and idem_microhttpd_dep.found() and rdkafka_dep.found()
  shared = []
  foreach library : [libidem, libidem_http, libidem_microhttpd, libidem_kafka]
    shared += library.get_shared_lib()
  endforeach
  paths = []
  foreach library : [libidem.get_static_lib()] + shared
    paths += library.full_path()
  endforeach
  test('exported symbols', find_program('check.sh'), args: paths,
    depends: [libidem.get_static_lib(), shared],
    suite: 'symbols',
  )
endif
