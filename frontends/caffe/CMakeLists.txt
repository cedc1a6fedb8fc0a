# The layer, built against the Caffe at FOREBAY_CAFFE: an installation, or a tree that has been built.
# Caffe's own CMake package often names paths of the machine that built it, so it is not used.

# This part knows nothing of Caffe, so it is tested without one.
add_library(forebay_caffe_feed STATIC forebay_feed.cpp forebay_settings.cpp)
target_include_directories(forebay_caffe_feed PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(forebay_caffe_feed PROPERTIES CXX_STANDARD 11 EXCLUDE_FROM_ALL ON)
forebay_unify(forebay_caffe_feed)
if(NOT FOREBAY_CAFFE)
  return()
endif()

set(search HINTS ${FOREBAY_CAFFE} NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
find_path(caffe_headers caffe/layers/base_data_layer.hpp ${search} PATH_SUFFIXES include)
find_path(caffe_messages caffe/proto/caffe.pb.h ${search} PATH_SUFFIXES include build/include build/src)
find_library(caffe_library caffe ${search} PATH_SUFFIXES lib build/lib)
if(NOT caffe_headers OR NOT caffe_messages OR NOT caffe_library)
  message(FATAL_ERROR "FOREBAY_CAFFE: ${FOREBAY_CAFFE} lacks Caffe's headers or libcaffe.so. "
    "Name the directory that has include/caffe, once Caffe is built.")
endif()

add_library(forebay_users_caffe INTERFACE)
target_include_directories(forebay_users_caffe SYSTEM INTERFACE ${caffe_headers} ${caffe_messages})
target_link_libraries(forebay_users_caffe INTERFACE ${caffe_library})
# Caffe's own copies come first: it crashes with any others.
foreach(name glog protobuf boost_thread)
  find_library(caffe_${name} ${name} ${search} PATH_SUFFIXES lib REQUIRED)
  target_link_libraries(forebay_users_caffe INTERFACE ${caffe_${name}})
endforeach()

# Its classes are laid out by whether it was built for GPUs.
file(STRINGS ${caffe_library} uses_cuda REGEX "^cublasCreate" LIMIT_COUNT 1)
if(uses_cuda)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(forebay_users_caffe INTERFACE CUDA::cudart)
else()
  target_compile_definitions(forebay_users_caffe INTERFACE CPU_ONLY)
endif()

add_library(forebay_caffe_layer OBJECT forebay_data_layer.cpp forebay_pixels.cpp)
target_link_libraries(forebay_caffe_layer PUBLIC forebay_caffe_feed forebay forebay_users_caffe)
# Hidden, it would get a registry of layers apart from Caffe's.
set_target_properties(forebay_caffe_layer PROPERTIES
  CXX_STANDARD 11 CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN OFF)

add_library(forebay_caffe SHARED)
target_link_libraries(forebay_caffe PRIVATE forebay_caffe_layer)
cmake_path(GET caffe_library PARENT_PATH caffe_directory)
set_target_properties(forebay_caffe PROPERTIES
  INSTALL_RPATH "$ORIGIN;${caffe_directory}" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS forebay_caffe COMPONENT caffe)
