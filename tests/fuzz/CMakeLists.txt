# Only scripts/fuzz builds these. Other builds list them, so that scripts/lint sees them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(forebay_fuzz_targets OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(forebay_fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(forebay_fuzz_targets PUBLIC forebay_engine GTest::gmock)
set_target_properties(forebay_fuzz_targets PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(NOT FOREBAY_SANITIZE MATCHES fuzzer)
  return()
endif()

add_executable(forebay_fuzz EXCLUDE_FROM_ALL
  ../support/files.cpp
  ../support/format_files.cpp
  ../support/image_files.cpp
  ../support/lmdb_fixture.cpp
  ../support/process.cpp)
set_target_properties(forebay_fuzz PROPERTIES UNITY_BUILD ON)
target_include_directories(forebay_fuzz PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(forebay_fuzz PRIVATE FOREBAY_COMMAND="")
target_link_libraries(forebay_fuzz PRIVATE
  forebay_fuzz_targets PkgConfig::lmdb ${LEVELDB_LIBRARY} PkgConfig::libjpeg PkgConfig::libpng)
target_link_options(forebay_fuzz PRIVATE
  -fsanitize=fuzzer LINKER:--wrap=stat,--wrap=mmap,--wrap=munmap,--wrap=madvise)
