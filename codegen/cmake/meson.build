# The CMake package. Its paths are relative to its own folder, so an installed tree can be moved.
cmake_folder = get_option('libdir') / 'cmake/idem'

package = configuration_data({
  'VERSION': meson.project_version(),
  'POINTER_SIZE': cc.sizeof('void *'),
})
foreach folder : ['bindir', 'includedir']
  package.set(folder.to_upper(), run_command('realpath', '--canonicalize-missing', '--no-symlinks',
    '--relative-to', get_option('prefix') / cmake_folder, get_option('prefix') / get_option(folder),
    check: true,
  ).stdout().strip())
endforeach

private_modules = []
foreach dep : core_deps + client_deps + libpq_dep
  if dep.type_name() == 'pkgconfig'
    private_modules += dep.name()
  endif
endforeach
package.set('PRIVATE_MODULES', ' '.join(private_modules))

foreach name : ['idem-config.cmake', 'idem-config-version.cmake']
  configure_file(input: name + '.in', output: name,
    configuration: package, format: 'cmake@', install_dir: cmake_folder,
  )
endforeach
install_data('idem-generate.cmake', install_dir: cmake_folder)
