hiredis_dep = dependency('hiredis', required: get_option('redis'), include_type: 'system')
cares_dep = dependency('libcares', required: get_option('redis'), include_type: 'system')
if not cares_dep.found()
  hiredis_dep = cares_dep
endif
if not hiredis_dep.found()
  subdir_done()
endif

core_args += '-DIDEM_WITH_REDIS'
redis_sources = files(
  'commands.c', 'config.c', 'index.c', 'layout.c', 'list.c', 'operation.c', 'plan.c', 'redis.c',
  'safety.c',
  'client/address.c', 'client/barrier.c', 'client/call.c', 'client/client.c', 'client/connection.c',
  'client/discovery.c', 'client/node.c', 'client/poller.c', 'client/probe.c', 'client/replicas.c',
  'client/request.c', 'client/resolver.c', 'client/resp.c', 'client/routes.c', 'client/sentinel.c',
  'client/stream.c',
)

libraries += {'redis': {
  'description': 'The Redis store of idem',
  'sources': redis_sources,
  'dependencies': [hiredis_dep, cares_dep, dependency('libssl'), crypto_dep],
}}
