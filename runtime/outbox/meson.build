core_sources += files('batch.c', 'emit.c', 'inspect.c', 'relay.c', 'row.c')
