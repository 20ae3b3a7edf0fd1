core_sources += files(
  'consumer.c',
  'dead_letter.c',
  'delivery.c',
  'gist.c',
  'message.c',
  'partition.c',
  'poll.c',
  'publish.c',
  'reading.c',
  'report.c',
  'round.c',
  'task.c',
)
