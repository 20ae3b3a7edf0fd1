if not idem_microhttpd_dep.found()
  subdir_done()
endif

api_generated = custom_target(
  input: '../codegen/golden/api.h',
  output: ['api.idem.c', 'api.idem.h', 'api.json', 'api.lock'],
  command: [find_program('sh'), '-c', 'rm -f "$1" && "$0" --lock "$1" --openapi="$2" -o "$3" "$4"',
            idem_gen, '@OUTPUT3@', '@OUTPUT2@', '@OUTDIR@/api', '@INPUT@'],
)
api_service = executable('api-service', 'service.c', api_generated[0], api_generated[1],
  include_directories: '../codegen/golden',
  dependencies: [idem_microhttpd_dep, msgpack_dep],
)

if store_kinds.length() > 1
  test('a route\'s result resolves', with_store,
    args: [store_kinds[1], executable('api-resolve', 'resolve.c', dependencies: support_dep),
           api_service, idemctl, api_generated[3]],
    suite: 'ctl', env: test_env, timeout: 120,
  )
endif

if not (rdkafka_dep.found() and libpq_dep.found())
  subdir_done()
endif

api_drive = executable('api-drive', 'drive.c', dependencies: broker_dep)
api_test = {'suite': ['openapi', 'long'], 'env': test_env, 'timeout': 600}
test('every type by its OpenAPI', api_drive,
  args: [files('check.sh'), api_generated[2], api_service], kwargs: api_test,
)

orders_document = custom_target(
  input: '../../examples/orders/orders.h',
  output: 'orders.json',
  depfile: 'orders.json.d',
  command: [idem_gen, '--openapi=@OUTPUT@', '--depfile', '@DEPFILE@', '@INPUT@'],
)
test('the order service by its OpenAPI', api_drive,
  args: [files('check.sh'), orders_document, orders_example, files('../../examples/orders/schema.sql')],
  kwargs: api_test,
)
