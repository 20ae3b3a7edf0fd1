if not hiredis_dep.found()
  subdir_done()
endif
