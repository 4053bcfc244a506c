# What `cmake --install` and the Debian package hold. Paths between the parts are relative, so the tree may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_target_properties(sair_command PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib} EXPORT_NAME command)

set(share ${CMAKE_INSTALL_DATADIR})
set(manuals ${CMAKE_INSTALL_MANDIR})
if(SKBUILD)
  set(link NAMELINK_SKIP) # A wheel cannot hold a link, and would hold the library twice.
  set(share ${SKBUILD_DATA_DIR}/share) # Beside the environment's bin/, where `man` looks.
  set(manuals ${share}/man)
endif()
install(TARGETS sair sair_command EXPORT sair-targets LIBRARY ${link} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/sair.h TYPE INCLUDE)

install(FILES ${PROJECT_BINARY_DIR}/sair.1 DESTINATION ${manuals}/man1)
install(FILES ${PROJECT_BINARY_DIR}/sair.bash DESTINATION ${share}/bash-completion/completions RENAME sair)
install(FILES ${PROJECT_BINARY_DIR}/sair.zsh DESTINATION ${share}/zsh/site-functions RENAME _sair)

configure_file(cmake/sair.pc.in sair.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sair.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sair)
write_basic_package_version_file(sair-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT sair-targets NAMESPACE sair:: DESTINATION ${package_folder})
install(FILES cmake/sair-config.cmake ${PROJECT_BINARY_DIR}/sair-config-version.cmake DESTINATION ${package_folder})

install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The sair developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler for array programs")
set(CPACK_PACKAGE_DESCRIPTION
    "Compiles index notation, Sair, linalg and ONNX models to vectorised, threaded
machine code. This package has the command, the library, its header, and the
files for pkg-config and CMake.")
set(CPACK_SAIR_LINKER_INPUTS ${linker_inputs})
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/debian.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc, libc6-dev") # To link a .so.
# From this file, the packages of programs that link the library learn to depend on this one.
get_target_property(soversion sair SOVERSION)
file(WRITE ${PROJECT_BINARY_DIR}/debian/shlibs "libsair ${soversion} sair (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/debian/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
