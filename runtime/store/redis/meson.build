hiredis_dep = dependency('hiredis', required: get_option('redis'), include_type: 'system')
if not hiredis_dep.found()
  subdir_done()
endif

core_args += '-DIDEM_WITH_REDIS'
redis_sources = files(
  'check.c', 'commands.c', 'config.c', 'engine.c', 'greeting.c', 'layout.c', 'link.c', 'list.c',
  'lookup.c', 'plan.c', 'redis.c', 'replies.c', 'request.c', 'routes.c', 'stream.c', 'survey.c',
  'tend.c', 'tour.c', 'wire.c',
)

libraries += {'redis': {
  'description': 'The Redis store of idem',
  'sources': redis_sources,
  'dependencies': [hiredis_dep, dependency('libssl'), crypto_dep],
}}
