# idem_generate(<target> <header>... [NAME <name>] [LOCK <file> | NO_LOCK] [OPENAPI <file>]
#               [FLAGS <flag>...])
#
# Runs idem-gen on the headers, and compiles <name>.idem.c into the target. The target, and those
# that link it, can include "<name>.idem.h". The name defaults to the first header's stem.
# With IDEM_LOCKED set, a build fails instead of writing a lock file. OPENAPI also writes that
# document, by default in the current binary directory.

# What decides how the compiler reads a header of this target.
function(_idem_compile_flags result target)
  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<FILTER:$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>,INCLUDE,.>")
  set(standard "$<TARGET_PROPERTY:${target},C_STANDARD>")
  set(extensions "$<TARGET_PROPERTY:${target},C_EXTENSIONS>")
  set(dialect "$<IF:$<OR:$<STREQUAL:${extensions},>,$<BOOL:${extensions}>>,gnu,c>")

  separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
  foreach(config IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER "${config}" upper)
    separate_arguments(config_flags UNIX_COMMAND "${CMAKE_C_FLAGS_${upper}}")
    list(APPEND flags "$<$<CONFIG:${config}>:${config_flags}>")
  endforeach()
  if(CMAKE_SYSROOT)
    list(APPEND flags "--sysroot=${CMAKE_SYSROOT}")
  endif()
  if(CMAKE_C_COMPILER_TARGET)
    list(APPEND flags "--target=${CMAKE_C_COMPILER_TARGET}")
  endif()

  # These are lists only once they are evaluated, so the result must be passed quoted.
  list(APPEND flags
    "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>"
    "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
    "$<$<IN_LIST:${standard},99;11;17>:-std=${dialect}${standard}>"
    "$<$<STREQUAL:${standard},23>:-std=${dialect}2x>"
    "$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>")
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

function(idem_generate target)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_LOCK "NAME;LOCK;OPENAPI" FLAGS)
  if(NOT TARGET "${target}" OR NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: idem_generate(<target> <header>... [NAME <name>] "
                        "[LOCK <file> | NO_LOCK] [OPENAPI <file>] [FLAGS <flag>...])")
  endif()
  get_target_property(home ${target} SOURCE_DIR)
  if(NOT home STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    message(FATAL_ERROR "call idem_generate() in the directory that creates ${target}")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "idem-gen writes C; add C to the languages in project()")
  endif()
  _idem_find_generator(generator)
  if(NOT generator)
    message(FATAL_ERROR "no idem-gen runs on this machine; put one in PATH, or set IDEM_GENERATOR")
  endif()

  set(headers "")
  foreach(header IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH header NORMALIZE)
    cmake_path(GET header PARENT_PATH folder)
    list(APPEND headers "${header}")
    # Not -I, under which a neighbour called time.h would hide the system's.
    target_compile_options(${target} PUBLIC "$<BUILD_INTERFACE:-iquote${folder}>")
  endforeach()
  if(NOT arg_NAME)
    list(GET headers 0 first)
    cmake_path(GET first STEM LAST_ONLY arg_NAME)
  endif()

  set(locking "")
  if(arg_LOCK)
    cmake_path(ABSOLUTE_PATH arg_LOCK NORMALIZE)
    list(APPEND locking --lock "${arg_LOCK}")
  endif()
  if(arg_NO_LOCK)
    list(APPEND locking --no-lock)
  elseif(IDEM_LOCKED)
    list(APPEND locking --locked)
  endif()

  set(describing "")
  if(arg_OPENAPI)
    cmake_path(ABSOLUTE_PATH arg_OPENAPI BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
    set(describing "--openapi=${arg_OPENAPI}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.idem")
  set(prefix "${folder}/${arg_NAME}")
  _idem_compile_flags(flags ${target})
  add_custom_command(
    OUTPUT "${prefix}.idem.c" "${prefix}.idem.h" ${arg_OPENAPI}
    COMMAND "${generator}" -o "${prefix}" --depfile "${prefix}.idem.d" ${locking} ${describing}
            ${headers} -- "${flags}" ${arg_FLAGS}
    DEPENDS "${generator}" ${headers}
    DEPFILE "${prefix}.idem.d"
    COMMENT "Generating ${arg_NAME}.idem.c and ${arg_NAME}.idem.h"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${target} PRIVATE "${prefix}.idem.c" "${prefix}.idem.h")
  # Its check of the annotations needs a translation unit of its own.
  set_source_files_properties("${prefix}.idem.c" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
endfunction()
