core_sources += files('op.c')
store_helper_sources = files('listing.c', 'methods.c', 'open.c', 'url.c')

subdir('memory')
subdir('redis')
subdir('sql')
subdir('conformance')
