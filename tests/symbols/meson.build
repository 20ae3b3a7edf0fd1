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

archives = [libidem_static]
foreach name : ['idem_gen', 'idemctl', 'libidem_http', 'libidem_microhttpd', 'libidem_kafka']
  if is_variable(name) and (name != 'idem_gen' or libclang_dep.found())
    archives += static_library(name + '-objects',
      objects: get_variable(name).extract_all_objects(recursive: false), pic: false,
    )
  endif
endforeach
test('no circles', find_program('circles.sh'), args: archives, suite: 'symbols')
