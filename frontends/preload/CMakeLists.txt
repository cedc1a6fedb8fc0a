# What `forebay run` shares with the host.
forebay_folder(frontends/preload USES runtime/serve formats/tree)

# A sanitizer's runtime cannot be loaded into a program that was built without it.
if(FOREBAY_SANITIZE)
  return()
endif()

# Every process loads this, so it needs libc alone.
file(GLOB shim_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} shim/*.cpp)
add_library(forebay_preload SHARED ${shim_sources})
target_include_directories(forebay_preload PRIVATE ${PROJECT_SOURCE_DIR} ${lmdb_INCLUDE_DIRS})
target_compile_options(forebay_preload PRIVATE
  -fno-exceptions -fno-rtti -ftls-model=initial-exec -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
set_source_files_properties(shim/stdio_hooks.cpp PROPERTIES COMPILE_DEFINITIONS __NO_INLINE__)
target_link_libraries(forebay_preload PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
target_link_options(forebay_preload PRIVATE LINKER:--as-needed,--no-undefined)
# Not unified: a unified source lies in the build folder, where shim/.clang-tidy does not apply.
install(TARGETS forebay_preload)

# The engine again, for other people's processes. Whichever libstdc++ is loaded first is the one
# that all later libraries get, so this has its own, and exports none of it.
file(GLOB host_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} host/*.cpp)
add_library(forebay_host MODULE ${host_sources})
forebay_unify(forebay_host)
target_include_directories(forebay_host PRIVATE ${PROJECT_SOURCE_DIR} ${lmdb_INCLUDE_DIRS})
target_link_libraries(forebay_host PRIVATE forebay_frontends_preload)
target_link_options(forebay_host PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--as-needed,--no-undefined,--wrap=pthread_create
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/host/exports.map)
set_target_properties(forebay_host PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/forebay)
install(TARGETS forebay_host DESTINATION ${CMAKE_INSTALL_LIBDIR}/forebay)
