# `./dev formats` runs this beside a build of the same source with release 0.1.
if idem_http_dep.found()
  executable('service', 'service.c', idem_generator.process('service.h'),
    dependencies: [idem_dep, idem_http_dep],
  )
endif
