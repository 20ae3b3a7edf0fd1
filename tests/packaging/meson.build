foreach name : ['installed', 'subproject']
  test(name, find_program(name + '.sh'), suite: ['packaging', 'long'], protocol: 'tap', timeout: 600)
endforeach

# The scripts build these outside the tree. Here they meet its warnings and linters.
static_library('packaged_programs',
  'pay.c', 'redis_alone.c', '../../examples/build-common/main.c',
  idem_generator.process('../../examples/shop/shop.h', '../../examples/build-common/booking.h'),
  include_directories: ['../../examples/shop', '../../examples/build-common'],
  dependencies: idem_dep,
)
