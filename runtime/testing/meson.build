libraries += {'testing': {
  'description': 'The conformance suite, the memory transport and faults, for tests',
  'sources': conformance_sources + files('faults.c', 'transport.c'),
}}
