# The extension module. With links to the Python sources beside it, PYTHONPATH=build/python gives the whole package.
set(package ${PROJECT_BINARY_DIR}/python/sair)
file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(sair_python MODULE ${native_sources})
target_compile_definitions(sair_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
target_link_libraries(sair_python PRIVATE sair)
set_target_properties(
  sair_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
                         C_VISIBILITY_PRESET hidden LINK_DEPENDS_NO_SHARED ON INSTALL_RPATH $ORIGIN/lib)

file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sair
     sair/*.py sair/*.pyi sair/py.typed)
file(MAKE_DIRECTORY ${package}/_einsum ${package}/_torch)
foreach(name ${python_sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sair/${name} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)

# PyTorch finds a backend by its entry point. Under the name `sair`, pip would take the package for installed.
set(metadata ${PROJECT_BINARY_DIR}/python/sair_build.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: sair-build\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nsair = sair._torch:backend\n")

# A wheel is an ordinary installation inside the package's folder, with the module on top.
if(SKBUILD)
  install(TARGETS sair_python DESTINATION .)
endif()
