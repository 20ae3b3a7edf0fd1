broker_dep = []
if rdkafka_dep.found()
  # The tests link libidem statically, so they take idem-kafka's objects, not its library.
  broker_dep = declare_dependency(
    link_with: static_library('broker', 'broker.c', 'cluster.c',
      objects: libidem_kafka.extract_all_objects(recursive: false),
      dependencies: [support_dep, rdkafka_dep],
    ),
    compile_args: '-DIDEM_WITH_KAFKA',
    dependencies: [support_dep, rdkafka_dep],
  )
  with_broker = executable('with-broker', 'with-broker.c', dependencies: broker_dep)
  with_kafka = executable('with-kafka', 'with-kafka.c', dependencies: broker_dep)
endif
