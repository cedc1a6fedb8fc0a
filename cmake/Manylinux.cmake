# A toolchain file, for binaries that run on any Linux with glibc 2.28. `scripts/hosts manylinux`
# installs what it names, and release/bundle.py then puts their libraries beside them.

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/hosts/manylinux)
set(CMAKE_CXX_COMPILER ${root}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_C_COMPILER ${root}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_PREFIX_PATH ${root})
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
set(ENV{PKG_CONFIG_LIBDIR} ${root}/lib/pkgconfig)
set(PKG_CONFIG_EXECUTABLE /usr/bin/pkg-config CACHE FILEPATH "")
set(CUDAToolkit_ROOT ${root})
set(PUGIXML_LIBRARY ${root}/lib/libpugixml.so CACHE FILEPATH "")

# A module is loaded into other people's programs, whose libstdc++ may be too old for it.
set(CMAKE_MODULE_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--as-needed,--exclude-libs,ALL")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,--as-needed,-rpath-link,${root}/lib")
