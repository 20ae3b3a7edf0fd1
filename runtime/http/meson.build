# idem-gen checks route annotations with the same code.
http_pattern_sources = files('pattern.c')

http_sources = http_pattern_sources + files(
  'admit.c', 'command.c', 'exchange.c', 'finish.c', 'key.c', 'problem.c', 'resolve.c', 'router.c',
  'routes.c', 'settings.c', 'stored.c', 'fingerprint/form.c', 'fingerprint/json.c',
  'fingerprint/members.c', 'fingerprint/multipart.c', 'fingerprint/request.c',
)

idem_http_dep = dependency('', required: false)
idem_microhttpd_dep = dependency('', required: false)
microhttpd_dep = dependency('libmicrohttpd', version: '>=0.9.71',
  required: get_option('microhttpd').require(get_option('http').allowed(),
    error_message: 'idem-microhttpd needs the http feature'),
)
if get_option('http').disabled()
  subdir_done()
endif

# The codec's headers include OpenSSL's.
http_deps = [threads_dep, crypto_dep.partial_dependency(compile_args: true, includes: true)]

libidem_http = both_libraries('idem-http', http_sources,
  dependencies: http_deps,
  kwargs: on_core,
)
idem_http_dep = declare_dependency(link_with: libidem_http, dependencies: idem_dep)
meson.override_dependency('idem-http', idem_http_dep)
pkgconfig.generate(libidem_http,
  description: 'The Idempotency-Key header, for any HTTP server',
  requires: 'idem',
)

if microhttpd_dep.found()
  libidem_microhttpd = both_libraries('idem-microhttpd',
    files('microhttpd/headers.c', 'microhttpd/linger.c', 'microhttpd/listener.c',
          'microhttpd/request.c', 'microhttpd/server.c', 'microhttpd/upload.c'),
    dependencies: http_deps + microhttpd_dep,
    kwargs: on_core + {'link_with': [libidem_http, on_core['link_with']]},
  )
  idem_microhttpd_dep = declare_dependency(
    link_with: libidem_microhttpd,
    dependencies: [idem_http_dep, microhttpd_dep],
  )
  meson.override_dependency('idem-microhttpd', idem_microhttpd_dep)
  pkgconfig.generate(libidem_microhttpd,
    description: 'A libmicrohttpd server that honours the Idempotency-Key header',
    requires: [libidem_http, microhttpd_dep],
  )
endif
