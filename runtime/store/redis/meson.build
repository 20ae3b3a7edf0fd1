hiredis_dep = dependency('hiredis', required: get_option('redis'), include_type: 'system')
if not hiredis_dep.found()
  subdir_done()
endif

core_deps += [hiredis_dep, dependency('libssl')]
