# What `cmake --install` and CPack ship. No installed file names the prefix, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/rnnkit")
set(pkgconfig_dir "${CMAKE_INSTALL_DATADIR}/pkgconfig")

install(DIRECTORY include/rnnkit TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS rnnkit EXPORT rnnkit INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT rnnkit NAMESPACE rnnkit:: FILE rnnkitTargets.cmake DESTINATION "${package_dir}")

write_basic_package_version_file(rnnkitConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/rnnkitConfig.cmake "${PROJECT_BINARY_DIR}/rnnkitConfigVersion.cmake"
  DESTINATION "${package_dir}")

file(RELATIVE_PATH headers_from_pkgconfig
  "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/rnnkit.pc.in rnnkit.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/rnnkit.pc" DESTINATION "${pkgconfig_dir}")

# Without RNNKIT_BUILD_LIBRARY, only `cmake --install --component library` installs these.
set(library COMPONENT library)
if(NOT RNNKIT_BUILD_LIBRARY)
  list(APPEND library EXCLUDE_FROM_ALL)
endif()
install(TARGETS rnnkit_compiled EXPORT compiled ARCHIVE ${library} LIBRARY ${library}
  RUNTIME ${library} INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT compiled NAMESPACE rnnkit:: FILE rnnkitCompiled.cmake DESTINATION "${package_dir}"
  ${library})
install(DIRECTORY bindings/c/include/rnnkit TYPE INCLUDE ${library})
if(MINGW AND BUILD_SHARED_LIBS)
  install(FILES "${PROJECT_BINARY_DIR}/bindings/compiled/librnnkit.def" TYPE LIB ${library})
endif()

file(RELATIVE_PATH headers_from_pkgconfig
  "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
get_property(runtime TARGET rnnkit_compiled PROPERTY RNNKIT_RUNTIME)
list(TRANSFORM runtime PREPEND -l)
list(JOIN runtime " " runtime)
configure_file(cmake/librnnkit.pc.in librnnkit.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/librnnkit.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig"
  ${library})

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME "rnnkit-${PROJECT_VERSION}")
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "/[.].*_cache/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
