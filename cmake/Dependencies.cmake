# Finds what the build needs. scripts/setup installs all of it but CUDA.

# Notes a package that is missing, so that one message can name them all.
function(forebay_require found package)
  if(NOT ${found})
    set_property(GLOBAL APPEND PROPERTY forebay_missing ${package})
  endif()
endfunction()

function(forebay_stop_if_missing)
  get_property(missing GLOBAL PROPERTY forebay_missing)
  if(missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "Libraries are missing. On Debian or Ubuntu, run:\n"
      "  sudo apt-get install ${missing}")
  endif()
endfunction()

macro(forebay_require_module module package)
  pkg_check_modules(${module} QUIET IMPORTED_TARGET ${module})
  forebay_require(${module}_FOUND ${package})
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
forebay_require(PkgConfig_FOUND pkg-config)
forebay_require_module(liburing liburing-dev)
forebay_require_module(hwloc libhwloc-dev)
forebay_require_module(lmdb liblmdb-dev)  # Only `convert` and the tests link it.
forebay_require_module(libutf8proc libutf8proc-dev)
forebay_require_module(zlib zlib1g-dev)
forebay_require_module(simdjson libsimdjson-dev)
forebay_require_module(libcurl libcurl4-openssl-dev)  # Loaded at first use, as the next eight and Snappy are.
forebay_require_module(nettle nettle-dev)
forebay_require_module(libisal libisal-dev)
forebay_require_module(libzstd libzstd-dev)
forebay_require_module(liblzma liblzma-dev)
forebay_require_module(libarchive libarchive-dev)
forebay_require_module(libjpeg libjpeg-dev)
forebay_require_module(libpng libpng-dev)
forebay_require_module(libwebp libwebp-dev)
# Static, so that it cannot displace another version that a Python process loads later.
find_library(PUGIXML_LIBRARY libpugixml.a)
forebay_require(PUGIXML_LIBRARY libpugixml-dev)
find_path(PMEM2_INCLUDE libpmem2.h)
forebay_require(PMEM2_INCLUDE libpmem2-dev)
find_path(UTFCPP_INCLUDE utf8cpp/utf8.h)
forebay_require(UTFCPP_INCLUDE libutfcpp-dev)
find_path(FAST_FLOAT_INCLUDE fast_float/fast_float.h)
forebay_require(FAST_FLOAT_INCLUDE libfast-float-dev)
find_path(STB_INCLUDE stb/stb_easy_font.h)
forebay_require(STB_INCLUDE libstb-dev)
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

find_package(Boost CONFIG QUIET COMPONENTS program_options)
forebay_require(Boost_FOUND libboost-program-options-dev)
forebay_require_module(fuse3 libfuse3-dev)
if(FOREBAY_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  forebay_require(Python_FOUND python3-dev)
endif()
forebay_stop_if_missing()

# The public headers, and those of libraries that are header-only or are loaded at first use.
add_library(forebay_headers INTERFACE)
target_include_directories(forebay_headers INTERFACE include)
target_include_directories(forebay_headers SYSTEM INTERFACE
  ${FAST_FLOAT_INCLUDE} ${PROTOZERO_INCLUDE} ${SNAPPY_INCLUDE} ${UTFCPP_INCLUDE} ${XXHASH_INCLUDE}
  ${nettle_INCLUDE_DIRS} ${libisal_INCLUDE_DIRS}
  ${libcurl_INCLUDE_DIRS} ${libjpeg_INCLUDE_DIRS} ${libpng_INCLUDE_DIRS} ${libwebp_INCLUDE_DIRS}
  ${STB_INCLUDE} ${PMEM2_INCLUDE}
  ${hwloc_INCLUDE_DIRS} ${libutf8proc_INCLUDE_DIRS} ${zlib_INCLUDE_DIRS}
  ${simdjson_INCLUDE_DIRS} ${libzstd_INCLUDE_DIRS} ${liblzma_INCLUDE_DIRS} ${libarchive_INCLUDE_DIRS})

find_path(MEMKIND_INCLUDE memkind.h)  # Optional: mbind stands in.

if(FOREBAY_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(CUDAToolkit_FOUND)
  message(STATUS "CUDA ${CUDAToolkit_VERSION}: building the plug-in")
else()
  message(STATUS "No CUDA toolkit: device=cuda will not be available")
endif()
