# Installs the library for find_package(Forebay) and pkg-config, and lets CPack make a .deb.

install(TARGETS forebay EXPORT Forebay INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/forebay TYPE INCLUDE)

# The library's own dependencies are private, so the list of targets is the whole package.
set(package_files ${CMAKE_INSTALL_LIBDIR}/cmake/Forebay)
install(EXPORT Forebay FILE ForebayConfig.cmake NAMESPACE Forebay:: DESTINATION ${package_files})
include(CMakePackageConfigHelpers)
write_basic_package_version_file(ForebayConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ForebayConfigVersion.cmake DESTINATION ${package_files})

# Relative to the file, so that it holds under any prefix.
file(RELATIVE_PATH headers_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT forebay.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@headers_from_lib@

Name: Forebay
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lforebay
]])
install(FILES ${PROJECT_BINARY_DIR}/forebay.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/forebay)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/forebay)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Forebay developers")
set(CPACK_STRIP_FILES ON)
# Without the Caffe layer, which is tied to one build of Caffe.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} Forebay Unspecified /)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded at first use, so dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "libcurl4, libisal2, libjpeg62-turbo | libjpeg-turbo8, libnettle8, libpmem2, libpng16-16, libwebp7, libsnappy1v5, libzstd1, liblzma5, libarchive13")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS fuse3)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libmemkind0)
file(WRITE ${PROJECT_BINARY_DIR}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/triggers)
include(CPack)
