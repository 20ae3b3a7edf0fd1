core_sources += files('arena.c', 'buffer.c', 'error.c', 'options.c', 'thread.c')
