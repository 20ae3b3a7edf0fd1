if libpq_dep.found()
  support_sources += files('cluster.c', 'pooler.c')
endif
