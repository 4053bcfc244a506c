# Compiles embedded/ to bitcode for each target. codegen/support.c includes the files.
find_program(SAIR_CLANG clang PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)
file(GLOB embedded_sources CONFIGURE_DEPENDS embedded/*.c)
set(bitcode_folder ${PROJECT_BINARY_DIR}/bitcode)
file(MAKE_DIRECTORY ${bitcode_folder})

foreach(architecture x86_64 aarch64)
  set(parts)
  foreach(source ${embedded_sources})
    cmake_path(GET source STEM name)
    set(part ${bitcode_folder}/${architecture}-${name}.bc)
    add_custom_command(
      OUTPUT ${part}
      COMMAND ${SAIR_CLANG} --target=${architecture}-unknown-linux-gnu -isystem /usr/${architecture}-linux-gnu/include
              -std=gnu17 -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR} -Oz -fPIC -fno-ident -Wall -emit-llvm -c ${source} -o ${part} -MD -MF ${part}.d
      DEPENDS ${source}
      DEPFILE ${part}.d
      VERBATIM)
    list(APPEND parts ${part})
  endforeach()
  # Once optimised, it is marked so that LLVM's back end takes its quick way through it.
  set(whole ${bitcode_folder}/${architecture}.bc)
  add_custom_command(
    OUTPUT ${whole}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-link ${parts} -o ${whole}.linked
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/opt -passes=forceattrs -force-remove-attribute=minsize -force-remove-attribute=optsize
            -force-attribute=noinline -force-attribute=optnone ${whole}.linked -o ${whole}
    DEPENDS ${parts}
    VERBATIM)
  list(APPEND bitcode_files ${whole})
endforeach()

set_source_files_properties(codegen/support.c PROPERTIES OBJECT_DEPENDS "${bitcode_files}"
                                                         COMPILE_DEFINITIONS SAIR_BITCODE_FOLDER="${bitcode_folder}")
