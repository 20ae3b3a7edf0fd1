project('booking', 'c')

# Installed, or the subproject that subprojects/idem.wrap names.
idem = dependency('idem')

# pkg-config escapes spaces. A cross build takes a generator from PATH, where it can run.
idem_gen_path = idem.get_variable('idem_gen').replace('\\ ', ' ')
idem_gen = find_program(meson.is_cross_build() ? 'idem-gen' : idem_gen_path, native: true)

generated = custom_target(
  input: '../build-common/booking.h',
  output: ['booking.idem.c', 'booking.idem.h'],
  depfile: 'booking.idem.d',
  command: [idem_gen, '-o', '@OUTDIR@/booking', '--depfile', '@DEPFILE@', '@INPUT@'],
)

executable('booking', '../build-common/main.c', generated,
  include_directories: '../build-common',
  dependencies: idem,
)
