core_sources += files('memory.c', 'records.c')
