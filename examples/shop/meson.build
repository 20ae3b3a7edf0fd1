# Outside the tests, this is built only for `./dev demo`.
if idem_gen.found() and not meson.is_subproject()
  shop_dep = declare_dependency(
    sources: [files('handlers.c'), idem_locking_generator.process('shop.h')],
    include_directories: '.',
    dependencies: idem_dep,
  )
  shop_demo = executable('shop-demo', 'demo.c',
    dependencies: shop_dep,
    build_by_default: get_option('tests'),
  )
endif
