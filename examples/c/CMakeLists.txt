cmake_minimum_required(VERSION 3.16)
project(sair_examples C)
find_package(sair REQUIRED)

# Compiled ahead of time: this program needs nothing of sair to run.
sair_add_library(matmul ../matmul.ix)
add_executable(ahead_of_time ahead_of_time.c)
target_link_libraries(ahead_of_time PRIVATE matmul)

add_executable(jit jit.c)
target_link_libraries(jit PRIVATE sair::sair)
