# What `cmake --install` and CPack ship. No installed file names the prefix, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/rnnkit")
set(pkgconfig_dir "${CMAKE_INSTALL_DATADIR}/pkgconfig")

install(DIRECTORY include/rnnkit TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS rnnkit EXPORT rnnkit INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT rnnkit NAMESPACE rnnkit:: FILE rnnkitTargets.cmake DESTINATION "${package_dir}")

# Before 1.0, a new minor version may change the interface.
write_basic_package_version_file(rnnkitConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/rnnkitConfig.cmake "${PROJECT_BINARY_DIR}/rnnkitConfigVersion.cmake"
  DESTINATION "${package_dir}")

file(RELATIVE_PATH headers_from_pkgconfig
  "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/rnnkit.pc.in rnnkit.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/rnnkit.pc" DESTINATION "${pkgconfig_dir}")

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME "rnnkit-${PROJECT_VERSION}")
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "/[.].*_cache/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
