support_sources += files('proxy.c')
if hiredis_dep.found()
  support_sources += files('server.c', 'topology.c')
endif
