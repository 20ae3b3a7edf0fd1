core_sources += files('op.c', 'open.c', 'url.c')

subdir('memory')
subdir('redis')
subdir('sql')
subdir('conformance')
