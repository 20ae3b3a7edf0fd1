public_includes = include_directories('.')

install_subdir('idem', install_dir: get_option('includedir'))
