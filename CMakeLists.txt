cmake_minimum_required(VERSION 3.22)
project(Forebay VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Keeps a trainer fed when its data is larger than memory and lies on slow storage")

option(FOREBAY_CUDA "Build the CUDA plug-in, if the toolkit is installed" ON)
option(FOREBAY_MEMKIND "Allocate from KMEM nodes with memkind, if it is installed" ON)
option(FOREBAY_PYTHON "Build the Python module, as `pip install` does" OFF)
option(FOREBAY_TESTS "Build the tests, examples and benchmarks" OFF)
option(FOREBAY_UNITY "Compile a folder at a time: twice as quick from nothing" ON)
set(FOREBAY_CAFFE "" CACHE PATH "The Caffe to build the ForebayData layer against")
set(FOREBAY_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion)
if(FOREBAY_SANITIZE)
  add_compile_options(-fsanitize=${FOREBAY_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${FOREBAY_SANITIZE})
endif()

# The build tree is laid out like an installation, so the plug-in is found the same way in both.
include(GNUInstallDirs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
file(RELATIVE_PATH plugins_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/forebay)

add_compile_definitions(
  FOREBAY_VERSION="${PROJECT_VERSION}" FOREBAY_PLUGINS_FROM_BIN="${plugins_from_bin}")

include(cmake/Dependencies.cmake)
include(cmake/Folders.cmake)

# The engine, from the bottom up. A folder can include only what it USES.
forebay_folder(base ALSO base/options
  LINKS fmt::fmt Threads::Threads ${CMAKE_DL_LIBS} forebay_headers)
target_link_options(forebay_base INTERFACE LINKER:--gc-sections)

forebay_folder(io/queue USES base LINKS PkgConfig::liburing)
forebay_folder(io USES io/queue)
forebay_folder(io/local USES io)
forebay_folder(io/remote USES io)
target_link_libraries(forebay_io_remote PRIVATE nlohmann_json::nlohmann_json)
forebay_folder(io/stores USES io/local io/remote)

forebay_folder(formats/index USES io)
forebay_folder(formats/fields USES base)
forebay_folder(formats USES formats/fields formats/index)
forebay_folder(formats/classes USES formats)
forebay_folder(formats/schema USES formats)
forebay_folder(formats/copies USES formats io/local)
forebay_folder(formats/datum USES formats/fields)
forebay_folder(formats/survey USES formats/classes formats/datum)
forebay_folder(formats/output USES formats/survey io/local)
forebay_folder(formats/shards USES formats io/local)
forebay_folder(formats/tree USES formats io/local)
forebay_folder(formats/computed USES formats/survey)

# A folder that defines formats, which the registry then links.
macro(forebay_format folder)
  forebay_folder(${ARGV})
  list(APPEND format_folders ${folder})
endmacro()
forebay_format(formats/csv USES formats/copies)
forebay_format(formats/files USES formats/classes formats/csv formats/schema io/stores)
forebay_format(formats/leveldb USES formats/copies formats/datum)
forebay_format(formats/lmdb USES formats formats/datum io/local)
forebay_format(formats/npy USES formats/copies formats/schema)
forebay_format(formats/jsonl USES formats/copies)
forebay_format(formats/mds USES formats)
forebay_format(formats/tokens USES formats/npy)
forebay_format(formats/table USES formats/output formats/tokens)
forebay_format(formats/recordio USES formats/output formats/schema)
forebay_format(formats/tar USES formats/output formats/schema)
forebay_format(formats/tfrecord USES formats/schema)
forebay_folder(formats/registry USES formats/copies io/stores ${format_folders})
forebay_folder(formats/lmdb/writer USES formats/output LINKS PkgConfig::lmdb)

forebay_folder(cache USES base)
forebay_folder(device USES base EXCEPT device/cuda_plugin.cpp)
forebay_folder(emulation USES cache device io)

forebay_folder(runtime/ranks USES base)
forebay_folder(runtime/dataset USES formats/registry formats/shards formats/survey cache)
forebay_folder(runtime/order USES formats/survey ALSO runtime/order/balanced)
forebay_folder(runtime/image USES runtime/order formats/npy device)
forebay_folder(runtime/recipe USES runtime/image)
forebay_folder(runtime/shrink USES runtime/dataset runtime/recipe)
forebay_folder(runtime/plan USES runtime/order cache)
forebay_folder(runtime/fetch USES formats/index cache)
forebay_folder(runtime/job
  USES runtime/ranks runtime/shrink runtime/plan runtime/fetch)
target_link_libraries(forebay_runtime_job PRIVATE forebay_emulation nlohmann_json::nlohmann_json)
forebay_folder(runtime/pipeline USES runtime/job)
forebay_folder(runtime/serve USES runtime/job)
forebay_folder(runtime USES runtime/pipeline EXCEPT runtime/loader.cpp)

# The shim's host may not load these libraries, so it links the folders alone.
add_library(forebay_engine INTERFACE)
target_link_libraries(forebay_engine INTERFACE
  forebay_runtime forebay_runtime_serve forebay_formats_computed forebay_formats_tree
  forebay_emulation
  nlohmann_json::nlohmann_json PkgConfig::hwloc PkgConfig::libutf8proc PkgConfig::zlib
  PkgConfig::simdjson
  ${PUGIXML_LIBRARY})

if(FOREBAY_MEMKIND AND MEMKIND_INCLUDE)
  target_include_directories(forebay_cache PRIVATE ${MEMKIND_INCLUDE})
  target_compile_definitions(forebay_cache PRIVATE FOREBAY_MEMKIND)
endif()

add_library(forebay_api OBJECT frontends/c/c_api.cpp runtime/loader.cpp)
target_link_libraries(forebay_api PUBLIC forebay_engine)

add_library(forebay SHARED)
add_library(Forebay::forebay ALIAS forebay)
target_include_directories(forebay INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(forebay PRIVATE forebay_api)
target_link_options(forebay PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(forebay PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(CUDAToolkit_FOUND)
  # By hand, since enabling CUDA as a language would make every configuration slower.
  add_custom_command(OUTPUT cuda_widen.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -std=c++17 -O2
      -arch=all-major --expt-relaxed-constexpr -Xcompiler -fPIC,-fvisibility=hidden
      -I${PROJECT_SOURCE_DIR} -c ${PROJECT_SOURCE_DIR}/device/cuda_widen.cu -o cuda_widen.o
    DEPENDS device/cuda_widen.cu device/cuda_widen.hpp device/normalization.hpp VERBATIM)
  add_library(forebay_cuda MODULE device/cuda_plugin.cpp cuda_widen.o)
  target_include_directories(forebay_cuda PRIVATE include .)
  # A private copy of the runtime, so that it cannot clash with the trainer's own.
  target_link_libraries(forebay_cuda PRIVATE CUDA::cudart_static)
  target_link_options(forebay_cuda PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(forebay_cuda PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/forebay)
  add_dependencies(forebay forebay_cuda)
  install(TARGETS forebay_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR}/forebay)
endif()

include(cmake/Arrow.cmake)
include(cmake/Package.cmake)

add_subdirectory(frontends/preload)
add_subdirectory(frontends/cli)
add_subdirectory(frontends/caffe)
if(FOREBAY_PYTHON)
  add_subdirectory(frontends/python)
endif()
if(FOREBAY_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(experiments)
  add_subdirectory(tests)
endif()
