# find_package(sair) gives the library sair::sair, the executable sair::command, and:
#
#   sair_add_library(NAME FILE [THREADS N|all] [OPTIONS …])
#
# which compiles FILE into the static library NAME. What links it can include NAME.h, and does not need libsair.
# OPTIONS go to `sair compile`, as in OPTIONS --cpu x86-64-v3 A=zeros:512x512.
include(${CMAKE_CURRENT_LIST_DIR}/sair-targets.cmake)

function(sair_add_library name file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" THREADS OPTIONS)
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "sair_add_library does not take: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_THREADS)
    set(arg_THREADS 1)
  endif()
  get_filename_component(file ${file} ABSOLUTE)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.sair)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${folder}/${name}.o ${folder}/${name}.h
    COMMAND sair::command compile ${file} -o ${folder}/${name}.o --header ${folder}/${name}.h
            --threads ${arg_THREADS} ${arg_OPTIONS}
    DEPENDS ${file} sair::command
    VERBATIM)
  add_library(${name} STATIC ${folder}/${name}.o ${folder}/${name}.h)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FILTER languages EXCLUDE REGEX NONE)
  list(GET languages 0 language)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE ${language})
  target_include_directories(${name} INTERFACE ${folder})
  target_link_libraries(${name} INTERFACE m)
endfunction()
