cmake_minimum_required(VERSION 3.25)
project(sair VERSION 0.1.0 DESCRIPTION "A compiler for array programs" LANGUAGES C)

option(SAIR_TESTS "Build the unit tests" ON)
option(SAIR_MANYLINUX "Link the library for the manylinux wheel, which runs on systems older than this one" OFF)
set(SAIR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address;undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_FLAGS_RELEASE -O2) # Without NDEBUG: a broken invariant must never become a wrong answer.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# The interpreter defines the bits of `--fp strict`, so the C compiler may not fuse its arithmetic.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-semantic-interposition)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # The prover copies many sums of a few hundred bytes. The default tuning uses `rep movs`, which is slow to start.
  add_compile_options(-mtune=znver2)
endif()
add_compile_definitions(_GNU_SOURCE)
add_link_options(LINKER:--as-needed,--gc-sections)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
foreach(sanitizer ${SAIR_SANITIZE})
  add_compile_options(-fsanitize=${sanitizer} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${sanitizer})
  string(APPEND sanitizer_flags " -fsanitize=${sanitizer}") # For clients of the library.
endforeach()

find_package(LLVM 19.1 REQUIRED CONFIG PATHS /usr/lib/llvm-19)
find_package(PkgConfig REQUIRED)
pkg_check_modules(core_libraries REQUIRED IMPORTED_TARGET isl libprotobuf-c)
pkg_check_modules(runtime_libraries REQUIRED IMPORTED_TARGET libffi libzip)
llvm_map_components_to_libnames(llvm_libraries orcjit passes x86codegen x86asmparser aarch64codegen bitreader bitwriter linker
                                perfjitevents)

# The compiler proper, which needs no library but isl and protobuf-c.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS sair/*.c frontend/*.c lowering/*.c)
add_library(sair_core STATIC ${core_sources})
target_link_libraries(sair_core PUBLIC PkgConfig::core_libraries m)
include(cmake/onnx.cmake)

# What stands on LLVM, libffi and libzip.
file(GLOB_RECURSE backend_sources CONFIGURE_DEPENDS embedded/*.c codegen/*.c runtime/*.c api/*.c)
add_library(sair_backend STATIC ${backend_sources})
target_compile_definitions(sair_backend PRIVATE SAIR_VERSION="${PROJECT_VERSION}")
target_include_directories(sair_backend SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(sair_backend PUBLIC sair_core PkgConfig::runtime_libraries ${llvm_libraries})
# Another system may have an older C++ library, or the process may have loaded one already, so the wheel has its own.
target_link_libraries(sair_backend PUBLIC $<IF:$<BOOL:${SAIR_MANYLINUX}>,-l:libstdc++.a,-lstdc++>)

include(cmake/embedded.cmake)

# LLVM lies inside the library and stays private to it, so a process may hold another LLVM too.
add_library(sair SHARED $<TARGET_OBJECTS:sair_core> $<TARGET_OBJECTS:sair_backend>)
target_link_libraries(sair PRIVATE sair_backend)
target_link_options(sair PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/api/exports.map)
# Threads may be in its code at any time: the pool's, and one that a cancelled compilation left behind in LLVM. So it is
# never unloaded, and runs no destructors at exit.
target_link_options(sair PRIVATE LINKER:-z,nodelete,--wrap=__cxa_atexit)
if(SAIR_MANYLINUX)
  target_sources(sair PRIVATE cmake/arc4random.c)
# Unpacked, LLVM's relocations are 4 MB that each process reads. Packed ones need glibc 2.36, and a mark from GNU ld.
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT CMAKE_SHARED_LINKER_FLAGS MATCHES "-fuse-ld")
  target_link_options(sair PRIVATE LINKER:-z,pack-relative-relocs)
endif()
# The packages carry a notice for each library in this list.
set(linker_inputs ${PROJECT_BINARY_DIR}/libsair.inputs)
target_link_options(sair PRIVATE LINKER:--dependency-file=${linker_inputs})
# The cache on disk tells one build from another by this.
target_link_options(sair PRIVATE LINKER:--build-id=sha1)
set_target_properties(sair PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/api/exports.map)
# The number changes only if a program that is already built would misread the library.
set_target_properties(sair PROPERTIES SOVERSION 1)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(sair_command ${command_sources})
target_link_libraries(sair_command PRIVATE sair m)
set_target_properties(sair_command PROPERTIES OUTPUT_NAME sair LINK_DEPENDS_NO_SHARED ON)
# The command writes its own manual page and completions, from its table of options.
add_custom_command(TARGET sair_command POST_BUILD
                   COMMAND sair_command --manual > sair.1
                   COMMAND sair_command --completion bash > sair.bash
                   COMMAND sair_command --completion zsh > sair.zsh
                   BYPRODUCTS sair.1 sair.bash sair.zsh)

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(Python_FOUND OR SKBUILD)
  add_subdirectory(python)
endif()

pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
if(SAIR_TESTS AND cmocka_FOUND)
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
