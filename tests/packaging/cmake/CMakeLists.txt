# Two headers in one map, in a library, read with every kind of flag that a target can have.
cmake_minimum_required(VERSION 3.20)
project(flags C)

foreach(refused 0.1 99 0.0...<0.2 "COMPONENTS;no_such_part")
  set(folder "${idem_DIR}")
  find_package(idem ${refused} QUIET)
  if(idem_FOUND)
    message(FATAL_ERROR "find_package(idem ${refused}) was satisfied")
  endif()
  set(idem_DIR "${folder}" CACHE PATH "" FORCE)
endforeach()
find_package(idem 0.0...99 REQUIRED COMPONENTS static http)

set(here "${CMAKE_CURRENT_BINARY_DIR}")
file(WRITE "${here}/more headers/amount.h" "typedef long amount;\n")
file(WRITE "${here}/api/time.h" "#error this hides the system's header\n")
foreach(name first second)
  file(WRITE "${here}/api/${name}.h" "#pragma once
#include <amount.h>
#include <idem/idem.h>
#include <time.h>
#if !FROM_C_FLAGS || !FROM_LINKED || !FROM_OPTIONS || !FROM_GROUP
#error a flag is missing
#endif
#if !defined NDEBUG || !__STRICT_ANSI__
#error a flag is missing
#endif
#if !FROM_FLAGS && !FROM_SOURCE
#error FLAGS is missing
#endif
typedef struct IDEM_COMMAND IDEM_NAME(NAME_OF_${name}) { IDEM_KEY amount id; } ${name};
IDEM_HANDLER idem_status run_${name}(idem_call *call, const ${name} *cmd);
")
endforeach()
file(WRITE "${here}/main.c" [[
#include "both.idem.h"
#include <stdio.h>
idem_status run_first(idem_call *call, const first *cmd) { return IDEM_OK; }
idem_status run_second(idem_call *call, const second *cmd) { return IDEM_OK; }
int main(void)
{
    idem_bus *bus;
    if (idem_bus_open(&bus, "memory:", NULL, NULL) == IDEM_OK)
        printf("%s %s\n", both_map.commands[0]->name, both_map.commands[1]->name);
    idem_bus_close(bus);
}
]])
set_source_files_properties("${here}/main.c" "${here}/commands.idem/both.idem.c"
  PROPERTIES COMPILE_DEFINITIONS FROM_SOURCE)

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE "${here}/more headers")
target_compile_definitions(settings INTERFACE
  FROM_LINKED NAME_OF_first="first" NAME_OF_second="second" $<$<CONFIG:Debug>:UNUSED>)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
add_library(commands STATIC)
idem_generate(commands "${here}/api/first.h" "${here}/api/second.h" NAME both
  LOCK "${CMAKE_CURRENT_BINARY_DIR}/api.lock" FLAGS -DFROM_FLAGS)
target_compile_options(commands PUBLIC
  -DFROM_OPTIONS "SHELL:-D FROM_GROUP -include stddef.h" $<$<COMPILE_LANGUAGE:C>:-Wall>)
target_link_libraries(commands PUBLIC settings idem::static)

add_library(routes OBJECT)
target_link_libraries(routes PRIVATE idem::http)
idem_generate(routes api.h NO_LOCK OPENAPI api.json)

add_executable(program "${here}/main.c")
target_link_libraries(program PRIVATE commands)
