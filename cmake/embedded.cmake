# Compiles embedded/ for each target, to bitcode and on to an object. codegen/target.c includes both.
find_program(SAIR_CLANG clang PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)
file(GLOB embedded_sources CONFIGURE_DEPENDS embedded/*.c)
set(embedded_folder ${PROJECT_BINARY_DIR}/embedded)
file(MAKE_DIRECTORY ${embedded_folder})
# One table for unwinding would tie all functions together, so debuggers get frame pointers instead.
set(embedded_flags -std=gnu17 -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR} -Wall -Os -fPIC -fno-ident -fno-unwind-tables
                   -fno-asynchronous-unwind-tables -fno-omit-frame-pointer)

foreach(architecture x86_64 aarch64)
  set(parts)
  foreach(source ${embedded_sources})
    cmake_path(GET source STEM name)
    set(part ${embedded_folder}/${architecture}-${name}.bc)
    add_custom_command(
      OUTPUT ${part}
      COMMAND ${SAIR_CLANG} --target=${architecture}-unknown-linux-gnu -isystem /usr/${architecture}-linux-gnu/include
              ${embedded_flags} -emit-llvm -c ${source} -o ${part} -MD -MF ${part}.d
      DEPENDS ${source}
      DEPFILE ${part}.d
      VERBATIM)
    list(APPEND parts ${part})
  endforeach()
  set(whole ${embedded_folder}/${architecture})
  add_custom_command(
    OUTPUT ${whole}.bc ${whole}.o
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-link ${parts} -o ${whole}.bc
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llc -filetype=obj -relocation-model=pic -function-sections -data-sections
            ${whole}.bc -o ${whole}.o
    DEPENDS ${parts}
    VERBATIM)
  list(APPEND embedded_files ${whole}.bc ${whole}.o)
endforeach()

set_source_files_properties(codegen/target.c PROPERTIES OBJECT_DEPENDS "${embedded_files}"
                                                         COMPILE_DEFINITIONS SAIR_EMBEDDED_FOLDER="${embedded_folder}")
