cmake_minimum_required(VERSION 3.25)
project(sair VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS sair/*.c frontend/*.c lowering/*.c)
add_library(sair_core STATIC ${core_sources})
target_include_directories(sair_core PUBLIC ${PROJECT_SOURCE_DIR})
