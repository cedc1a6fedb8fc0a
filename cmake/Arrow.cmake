# The plug-in that reads Parquet and Arrow. No distribution packages Apache Arrow, so it comes from
# pyarrow's wheel, and its two libraries are installed beside the plug-in.

set(FOREBAY_PYARROW "" CACHE PATH "The folder of the package pyarrow; by default Python's own")
set(pyarrow ${FOREBAY_PYARROW})
if(NOT pyarrow AND Python_EXECUTABLE)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
      "import importlib.util as u; print(u.find_spec('pyarrow').submodule_search_locations[0])"
    OUTPUT_VARIABLE pyarrow OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
set(arrow_libraries ${pyarrow}/libparquet.so.2700 ${pyarrow}/libarrow.so.2700)
if(NOT EXISTS ${pyarrow}/libparquet.so.2700)
  message(WARNING "No pyarrow 27: Parquet and Arrow will not be readable. See docs/install.md.")
  return()
endif()

add_library(forebay_arrow MODULE formats/arrow/ipc.cpp formats/arrow/leaves.cpp
  formats/arrow/memory_pool.cpp formats/arrow/parquet.cpp formats/arrow/plugin.cpp
  formats/arrow/writer.cpp)
forebay_unify(forebay_arrow)
target_include_directories(forebay_arrow PRIVATE .)
target_include_directories(forebay_arrow SYSTEM PRIVATE ${pyarrow}/include)
target_link_libraries(forebay_arrow PRIVATE forebay_base ${arrow_libraries})
set_target_properties(forebay_arrow PROPERTIES INSTALL_RPATH $ORIGIN
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/forebay)
add_dependencies(forebay_formats_table forebay_arrow)

# forebay_install_arrow(FOLDER [OPTION...])
function(forebay_install_arrow folder)
  file(GLOB licences ${pyarrow}-*.dist-info/licenses/*)
  install(TARGETS forebay_arrow DESTINATION ${folder} ${ARGN})
  install(FILES ${arrow_libraries} DESTINATION ${folder} ${ARGN})
  install(FILES ${licences} DESTINATION ${folder}/arrow-licences ${ARGN})
endfunction()
forebay_install_arrow(${CMAKE_INSTALL_LIBDIR}/forebay)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${pyarrow})
