core_sources += files('methods.c', 'op.c', 'open.c', 'url.c')

subdir('memory')
subdir('redis')
subdir('sql')
subdir('conformance')
