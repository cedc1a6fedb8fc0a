# The module forebay._native. `pip install` builds it, through scikit-build-core.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
nanobind_add_module(_native ${abi} NB_SUPPRESS_WARNINGS arrays.cpp facts.cpp module.cpp patience.cpp)
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(_native PRIVATE forebay_engine)
# It has an engine of its own, which must not mix with one that the process has loaded.
target_link_options(_native PRIVATE LINKER:--as-needed,--exclude-libs,ALL)
get_target_property(nanobind _native LINK_LIBRARIES)
list(FILTER nanobind INCLUDE REGEX ^nanobind-)  # Its name depends on the ABI.
set_target_properties(${nanobind} PROPERTIES
  COMPILE_WARNING_AS_ERROR OFF EXPORT_COMPILE_COMMANDS OFF)
forebay_unify(_native)

if(NOT SKBUILD)
  return()
endif()
# The environment gets the command and the shim. Not in lib, which `pip install --target` leaves out.
set(as_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
set(libraries ${SKBUILD_DATA_DIR}/libexec)
install(TARGETS _native DESTINATION forebay ${as_wheel})
install(TARGETS forebay_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} ${as_wheel})
install(TARGETS forebay_preload DESTINATION ${libraries} ${as_wheel})
install(TARGETS forebay_host DESTINATION ${libraries}/forebay ${as_wheel})
if(TARGET forebay_arrow)
  forebay_install_arrow(${libraries}/forebay ${as_wheel})
endif()
if(TARGET forebay_cuda)
  add_dependencies(_native forebay_cuda)
  install(TARGETS forebay_cuda DESTINATION ${libraries}/forebay ${as_wheel})
endif()
