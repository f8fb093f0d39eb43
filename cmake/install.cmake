include(CMakePackageConfigHelpers)

install(TARGETS ferrule ferrule_shared EXPORT ferrule INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ferrule TYPE INCLUDE)
if(FERRULE_BUILD_CLI)
  install(TARGETS ferrule_cli)
  install(FILES ${PROJECT_BINARY_DIR}/ExecuteNetwork TYPE BIN OPTIONAL)
endif()
if(with_opencl)
  install(TARGETS ferrule_opencl DESTINATION ${CMAKE_INSTALL_LIBDIR}/ferrule-plugins)
endif()
if(FERRULE_BUILD_DELEGATE)
  install(TARGETS ferrule_delegate DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

if(FERRULE_BUNDLED)
  install(DIRECTORY ${FERRULE_BUNDLED}/licenses TYPE DOC)
endif()
install(FILES LICENSE README.md TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ferrule)
install(EXPORT ferrule NAMESPACE ferrule:: FILE ferrule-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(ferrule-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ferrule-config.cmake cmake/plugin.cmake ${PROJECT_BINARY_DIR}/ferrule-config-version.cmake
        DESTINATION ${package_folder})

# Paths relative to the file itself let the installation move.
file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ferrule.pc.in ferrule.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ferrule.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
