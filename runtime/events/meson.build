core_sources += files(
  'batch.c',
  'body_hash.c',
  'consumer.c',
  'dead_letter.c',
  'delivery.c',
  'invocation.c',
  'message.c',
  'parsed_message.c',
  'partition.c',
  'poll.c',
  'publish.c',
  'report.c',
)
