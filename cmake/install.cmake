# What `cmake --install` and the Debian package hold. Paths between the parts are relative, so the tree may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_target_properties(sair_command PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib} EXPORT_NAME command)

if(SKBUILD) # A wheel cannot hold a link, and would hold the library twice.
  set(link NAMELINK_SKIP)
endif()
install(TARGETS sair sair_command EXPORT sair-targets LIBRARY ${link} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/sair.h TYPE INCLUDE)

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
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc, libc6-dev") # To link a .so.
include(CPack)
