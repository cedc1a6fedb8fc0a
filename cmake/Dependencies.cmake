# Finds what the build needs. scripts/setup installs all of it but CUDA.

function(forebay_require found package)
  if(NOT ${found})
    message(FATAL_ERROR "A library is missing. Run scripts/setup, or: apt-get install ${package}")
  endif()
endfunction()

macro(forebay_require_module module package)
  pkg_check_modules(${module} QUIET IMPORTED_TARGET ${module})
  forebay_require(${module}_FOUND ${package})
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
forebay_require_module(liburing liburing-dev)
forebay_require_module(libpmem2 libpmem2-dev)
forebay_require_module(hwloc libhwloc-dev)
forebay_require_module(lmdb liblmdb-dev)  # Only `convert` and the tests link it.
forebay_require_module(zlib zlib1g-dev)
forebay_require_module(libcurl libcurl4-openssl-dev)  # Loaded at first use, as Snappy is.
find_path(FAST_FLOAT_INCLUDE fast_float/fast_float.h)
forebay_require(FAST_FLOAT_INCLUDE libfast-float-dev)
find_path(SNAPPY_INCLUDE snappy-c.h)
forebay_require(SNAPPY_INCLUDE libsnappy-dev)
find_package(fmt QUIET)
forebay_require(fmt_FOUND libfmt-dev)
find_package(nlohmann_json QUIET)
forebay_require(nlohmann_json_FOUND nlohmann-json3-dev)
find_path(PROTOZERO_INCLUDE protozero/pbf_reader.hpp)
forebay_require(PROTOZERO_INCLUDE libprotozero-dev)
find_path(XXHASH_INCLUDE xxhash.h)
forebay_require(XXHASH_INCLUDE libxxhash-dev)

find_path(MEMKIND_INCLUDE memkind.h)  # Optional: mbind stands in.

if(FOREBAY_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(CUDAToolkit_FOUND)
  message(STATUS "CUDA ${CUDAToolkit_VERSION}: building the plug-in")
else()
  message(STATUS "No CUDA toolkit: device=cuda will not be available")
endif()
