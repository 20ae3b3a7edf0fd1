base_sources = files(
  'arena.c', 'buffer.c', 'error.c', 'hashtable.c', 'json.c', 'options.c', 'thread.c',
)
