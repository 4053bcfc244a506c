# The decoder of ONNX files, which protoc-c generates.
find_program(PROTOC_C protoc-c REQUIRED)
set(schema frontend/onnx/graph/onnx.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(decoder ${generated}/frontend/onnx/graph/onnx.pb-c)

file(WRITE ${generated}/.clang-tidy "Checks: '-*,misc-redundant-expression'\n")
add_custom_command(OUTPUT ${decoder}.c ${decoder}.h
                   COMMAND ${PROTOC_C} --c_out=${generated} ${schema}
                   DEPENDS ${schema}
                   WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
target_sources(sair_core PRIVATE ${decoder}.c ${decoder}.h)
file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS frontend/onnx/*.c)
set_source_files_properties(${onnx_sources} ${decoder}.c PROPERTIES COMPILE_OPTIONS "-isystem;${generated}")
