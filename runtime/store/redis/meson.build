hiredis_dep = dependency('hiredis', required: get_option('redis'), include_type: 'system')
if not hiredis_dep.found()
  subdir_done()
endif

core_deps += [hiredis_dep, dependency('libssl')]
core_args += '-DIDEM_WITH_REDIS'
core_sources += files(
  'check.c', 'commands.c', 'config.c', 'engine.c', 'greeting.c', 'layout.c', 'link.c', 'list.c',
  'lookup.c', 'plan.c', 'redis.c', 'replies.c', 'request.c', 'routes.c', 'stream.c', 'survey.c',
  'tend.c', 'tour.c', 'wire.c',
)
