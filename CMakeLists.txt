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
include(cmake/Unity.cmake)

# The engine. The library exports its public API; the others keep what they need of it.
add_library(forebay_core STATIC
  base/aside.cpp
  base/checksum.cpp
  base/copy.cpp
  base/cpus.cpp
  base/encoding.cpp
  base/error.cpp
  base/image_options.cpp
  base/memory.cpp
  base/notes.cpp
  base/option_table.cpp
  base/posix.cpp
  base/scratch.cpp
  base/shared_library.cpp
  base/text.cpp
  base/units.cpp
  base/url.cpp
  cache/block_store.cpp
  cache/dax.cpp
  cache/directory.cpp
  cache/file_tier.cpp
  cache/medium.cpp
  cache/memkind_tier.cpp
  cache/numa_medium.cpp
  cache/numa_nodes.cpp
  cache/ranking.cpp
  cache/resident_set.cpp
  cache/turn.cpp
  cache/window.cpp
  device/cuda_loader.cpp
  device/locality.cpp
  device/staging_buffer.cpp
  emulation/disk_layout.cpp
  emulation/disk_model.cpp
  emulation/disk_profile.cpp
  emulation/emulated_disk.cpp
  emulation/emulated_nvram.cpp
  emulation/nvram_model.cpp
  emulation/nvram_profile.cpp
  emulation/paced_queue.cpp
  emulation/page_cache_cap.cpp
  emulation/power_cut_tier.cpp
  formats/block_layout.cpp
  formats/class_paths.cpp
  formats/class_table.cpp
  formats/classes.cpp
  formats/crc32c.cpp
  formats/csv/columns.cpp
  formats/csv/csv.cpp
  formats/csv/dialect.cpp
  formats/csv/row_decoder.cpp
  formats/csv/schema.cpp
  formats/csv/stated.cpp
  formats/csv/table_scan.cpp
  formats/csv/values.cpp
  formats/datum_decoder.cpp
  formats/decoder.cpp
  formats/detect.cpp
  formats/element_type.cpp
  formats/field_choice.cpp
  formats/field_roles.cpp
  formats/file_tree.cpp
  formats/files/class_folders.cpp
  formats/files/labelled_files.cpp
  formats/files/list_file.cpp
  formats/files/list_layout.cpp
  formats/files/samples.cpp
  formats/files/sidecars.cpp
  formats/gzip.cpp
  formats/index.cpp
  formats/index_builder.cpp
  formats/label.cpp
  formats/left_out.cpp
  formats/leveldb/leveldb.cpp
  formats/leveldb/log.cpp
  formats/leveldb/table.cpp
  formats/lmdb/lmdb.cpp
  formats/lmdb/pages.cpp
  formats/lmdb/tree_walker.cpp
  formats/named_fields.cpp
  formats/names.cpp
  formats/npy/array.cpp
  formats/npy/c_order.cpp
  formats/npy/literal.cpp
  formats/npy/npy.cpp
  formats/npy/series.cpp
  formats/opening.cpp
  formats/recordio.cpp
  formats/recordio_idx.cpp
  formats/sagemaker_record.cpp
  formats/scan.cpp
  formats/schema.cpp
  formats/shards.cpp
  formats/signatures.cpp
  formats/splits.cpp
  formats/survey.cpp
  formats/survey_storage.cpp
  formats/tar/members.cpp
  formats/tar/sample_tally.cpp
  formats/tar/scan.cpp
  formats/tar/tar.cpp
  formats/tensorflow_example.cpp
  formats/text_copy.cpp
  formats/text_lines.cpp
  formats/tfrecord.cpp
  formats/training_split.cpp
  formats/unpacked.cpp
  io/bounce_queue.cpp
  io/change_watch.cpp
  io/extent_reader.cpp
  io/file_reader.cpp
  io/file_set.cpp
  io/find_files.cpp
  io/io_setup.cpp
  io/listing.cpp
  io/local_file.cpp
  io/local_store.cpp
  io/pread_queue.cpp
  io/probe.cpp
  io/remote/aws_account.cpp
  io/remote/http_attempt.cpp
  io/remote/http_client.cpp
  io/remote/object_source.cpp
  io/remote/remote_store.cpp
  io/remote/s3_store.cpp
  io/sequential_reader.cpp
  io/side_by_side.cpp
  io/stall_watch.cpp
  io/store.cpp
  io/uring_queue.cpp
  runtime/arrangement.cpp
  runtime/batch.cpp
  runtime/block_filler.cpp
  runtime/bottleneck.cpp
  runtime/cache_contents.cpp
  runtime/cached_copies.cpp
  runtime/class_numbers.cpp
  runtime/dataset.cpp
  runtime/engine.cpp
  runtime/field_kinds.cpp
  runtime/image/deep_rows.cpp
  runtime/image/filter.cpp
  runtime/image/jpeg.cpp
  runtime/image/kernels.cpp
  runtime/image/orientation.cpp
  runtime/image/png.cpp
  runtime/image/reader.cpp
  runtime/image/transform.cpp
  runtime/image/view.cpp
  runtime/job.cpp
  runtime/kept_image.cpp
  runtime/kept_index.cpp
  runtime/launcher.cpp
  runtime/open_dataset.cpp
  runtime/order/balance.cpp
  runtime/order/balanced_order.cpp
  runtime/order/class_cycle.cpp
  runtime/order/file_order.cpp
  runtime/order/lanes.cpp
  runtime/order/permutation.cpp
  runtime/order/stored_order.cpp
  runtime/order/sub_dataset_order.cpp
  runtime/parts.cpp
  runtime/pipeline/batch_pool.cpp
  runtime/pipeline/batch_ring.cpp
  runtime/pipeline/column.cpp
  runtime/pipeline/crew.cpp
  runtime/pipeline/gatherer.cpp
  runtime/pipeline/image_stage.cpp
  runtime/pipeline/lookahead.cpp
  runtime/pipeline/pipeline.cpp
  runtime/pipeline/refill.cpp
  runtime/pipeline/staged_batch.cpp
  runtime/pipeline/supply.cpp
  runtime/plan/cut.cpp
  runtime/plan/forecast.cpp
  runtime/plan/geometry.cpp
  runtime/plan/outline.cpp
  runtime/plan/overheads.cpp
  runtime/plan/plan.cpp
  runtime/random_access.cpp
  runtime/ranks.cpp
  runtime/residence.cpp
  runtime/resume_state.cpp
  runtime/scan_spool.cpp
  runtime/serve/block_server.cpp
  runtime/serve/overlays.cpp
  runtime/serve/runs.cpp
  runtime/serve/served_dataset.cpp
  runtime/serve/shelf.cpp
  runtime/serve/trails.cpp
  runtime/storage.cpp
  runtime/warm.cpp)
target_include_directories(forebay_core PUBLIC include . PRIVATE
  ${FAST_FLOAT_INCLUDE} ${PROTOZERO_INCLUDE} ${SNAPPY_INCLUDE} ${XXHASH_INCLUDE}
  ${libcurl_INCLUDE_DIRS} ${libjpeg_INCLUDE_DIRS} ${libpng_INCLUDE_DIRS} ${libpmem2_INCLUDE_DIRS}
  ${hwloc_INCLUDE_DIRS} ${libutf8proc_INCLUDE_DIRS} ${zlib_INCLUDE_DIRS})
target_link_libraries(forebay_core
  PUBLIC fmt::fmt PkgConfig::liburing Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(forebay_core PRIVATE -ffunction-sections -fdata-sections)
target_link_options(forebay_core INTERFACE LINKER:--gc-sections)
forebay_unify(forebay_core)

# The shim's host may not load these libraries, so it links the core alone.
add_library(forebay_engine INTERFACE)
target_link_libraries(forebay_engine INTERFACE
  forebay_core PkgConfig::hwloc PkgConfig::libutf8proc PkgConfig::zlib)

if(FOREBAY_MEMKIND AND MEMKIND_INCLUDE)
  target_include_directories(forebay_core PRIVATE ${MEMKIND_INCLUDE})
  target_compile_definitions(forebay_core PRIVATE FOREBAY_MEMKIND)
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
