core_sources += files('memory.c', 'table.c')
