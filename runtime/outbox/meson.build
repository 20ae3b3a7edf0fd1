core_sources += files('emit.c', 'inspect.c', 'relay.c', 'round.c', 'row.c')
