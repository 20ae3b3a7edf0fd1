rdkafka_dep = dependency('rdkafka', version: '>=2.0', required: get_option('kafka'))

if rdkafka_dep.found()
  libidem_kafka = both_libraries('idem-kafka',
    'batcher.c', 'member.c', 'producer.c', 'retention.c', 'settings.c', 'transport.c',
    dependencies: [rdkafka_dep, threads_dep], kwargs: on_core,
  )

  idem_kafka_dep = declare_dependency(link_with: libidem_kafka, dependencies: idem_dep)
  meson.override_dependency('idem-kafka', idem_kafka_dep)

  pkgconfig.generate(libidem_kafka,
    description: 'Kafka for the event handlers of idem',
    requires: 'idem',
  )
endif
