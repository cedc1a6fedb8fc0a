find_package(GTest QUIET)
forebay_require(GTest_FOUND "libgtest-dev libgmock-dev")
find_library(LEVELDB_LIBRARY leveldb)
forebay_require(LEVELDB_LIBRARY libleveldb-dev)
forebay_stop_if_missing()
include(GoogleTest)

set(python /usr/bin/python3)
# These run other people's programs, which a sanitizer's runtime cannot be loaded into.
function(forebay_add_pytest name file)
  add_test(NAME ${name} COMMAND ${python} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 COST 100 LABELS "${ARGN}"
    ENVIRONMENT "FOREBAY_TEST_COMMAND=$<TARGET_FILE:forebay_cli>;PYTHONDONTWRITEBYTECODE=1")
endfunction()

add_executable(forebay_tests
  base/copy_test.cpp
  base/options_test.cpp
  base/ring_allocator_test.cpp
  base/text_test.cpp
  cache/directory_test.cpp
  cache/resident_set_test.cpp
  cache/tiers_test.cpp
  device/locality_test.cpp
  device/staging_test.cpp
  emulation/disk_test.cpp
  emulation/nvram_test.cpp
  faults/closing_test.cpp
  faults/simulation_test.cpp
  formats/classes_test.cpp
  formats/csv/bad_input_test.cpp
  formats/csv/columns_test.cpp
  formats/csv/dialect_test.cpp
  formats/csv/splits_test.cpp
  formats/datum_test.cpp
  formats/detect_test.cpp
  formats/file_tree_test.cpp
  formats/index_test.cpp
  formats/leveldb_test.cpp
  formats/lists_test.cpp
  formats/lmdb_test.cpp
  formats/loose_files_test.cpp
  formats/npy_test.cpp
  formats/recordio_test.cpp
  formats/resealed_test.cpp
  formats/tar_test.cpp
  formats/tfrecord_test.cpp
  formats/unpacked_test.cpp
  frontends/c_api_test.cpp
  frontends/caffe/feed_test.cpp
  frontends/cli_test.cpp
  frontends/emulate_disk_test.cpp
  frontends/hardware_cli_test.cpp
  io/find_files_test.cpp
  io/reader_test.cpp
  io/remote/aws_account_test.cpp
  io/remote/s3_store_test.cpp
  io/remote/web_store_test.cpp
  runtime/balanced_test.cpp
  runtime/caching_test.cpp
  runtime/forecast_test.cpp
  runtime/image_test.cpp
  runtime/launcher_test.cpp
  runtime/loader_test.cpp
  runtime/media_test.cpp
  runtime/order_test.cpp
  runtime/plan_test.cpp
  runtime/producer_test.cpp
  runtime/ranks_test.cpp
  runtime/resume_test.cpp
  runtime/scan_test.cpp
  runtime/serving_test.cpp
  support/files.cpp
  support/format_files.cpp
  support/image_files.cpp
  support/lmdb_fixture.cpp
  support/process.cpp
  support/records.cpp
  support/runs.cpp)
target_include_directories(forebay_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(forebay_tests PRIVATE
  FOREBAY_COMMAND="$<TARGET_FILE:forebay_cli>"
  FOREBAY_TESTS_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(forebay_tests PRIVATE
  forebay_api forebay_caffe_feed
  GTest::gmock_main nlohmann_json::nlohmann_json PkgConfig::lmdb ${LEVELDB_LIBRARY}
  PkgConfig::libjpeg PkgConfig::libpng)
add_dependencies(forebay_tests forebay_cli)
# Most of a test file's time in the compiler, and in clang-tidy, goes to GoogleTest's headers.
set_target_properties(forebay_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
target_compile_options(forebay_tests PRIVATE -O0)  # They take longer to build than to run.
if(CUDAToolkit_FOUND)
  target_sources(forebay_tests PRIVATE device/cuda_test.cpp)
  target_link_libraries(forebay_tests PRIVATE CUDA::cudart_static)
  add_dependencies(forebay_tests forebay_cuda)
endif()
gtest_discover_tests(forebay_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)

add_subdirectory(fuzz)

if(FOREBAY_SANITIZE)
  return()
endif()

forebay_add_pytest(Release.Manual release/test_manual.py)
forebay_add_pytest(Release.Packages release/test_packages.py)
forebay_add_pytest(Release.Surface release/test_surface.py)
forebay_add_pytest(Csv.AgreesWithPython formats/csv/test_python_csv.py)
forebay_add_pytest(Formats.AgreeWithPython formats/test_python_readers.py)
forebay_add_pytest(Formats.RefuseOversizedInput formats/test_oversized_input.py)
forebay_add_pytest(Convert frontends/test_convert.py)
forebay_add_pytest(CacheCommands frontends/test_cache_commands.py)
forebay_add_pytest(Faults.Kills faults/test_kills.py)
forebay_add_pytest(Faults.Cache faults/test_cache_faults.py)
forebay_add_pytest(Faults.Source faults/test_source_faults.py)
forebay_add_pytest(Faults.Machines faults/test_hostile_machines.py)
forebay_add_pytest(Faults.Soak faults/test_soak.py)
set_tests_properties(Faults.Kills Faults.Soak PROPERTIES TIMEOUT 7200)  # For their long forms.
forebay_add_pytest(ManyJobs frontends/test_many_jobs.py)
forebay_add_pytest(Resume.FromTheCommandLine frontends/test_resume.py)
forebay_add_pytest(Resume.Version1 formats/test_version_1_states.py)
forebay_add_pytest(Shim.Files frontends/preload/test_files.py)
forebay_add_pytest(Shim.Lmdb frontends/preload/test_lmdb.py)
forebay_add_pytest(Shim.Run frontends/preload/test_run.py)
forebay_add_pytest(Shim.Tiers frontends/preload/test_tiers.py)
# Only scripts/test --all runs these, so a missing host is a failure.
forebay_add_pytest(Hosts.Caffe frontends/caffe/test_caffe_hosts.py hosts)
forebay_add_pytest(Hosts.PyTorch frontends/preload/test_pytorch_hosts.py hosts)
forebay_add_pytest(Hosts.Launchers frontends/test_launchers_hosts.py hosts)
if(TARGET stages)
  add_executable(stages_probe examples/stages_probe.cpp)
  target_link_libraries(stages_probe PRIVATE stages)
endif()
forebay_add_pytest(Hosts.Stages examples/test_stages.py hosts)
set_tests_properties(Hosts.Launchers Hosts.Stages PROPERTIES RESOURCE_LOCK mpirun)
forebay_add_pytest(Hosts.S3 io/remote/test_seaweed.py hosts)
forebay_add_pytest(Hosts.Guest cache/test_guest.py hosts)
set_tests_properties(Hosts.Guest PROPERTIES COST 200)  # The longest goes first.
forebay_add_pytest(Hosts.Experiments experiments/test_experiments.py hosts)
forebay_add_pytest(Hosts.Race experiments/test_race.py hosts)
set(python ${PROJECT_SOURCE_DIR}/build/hosts/readers/bin/python)
forebay_add_pytest(Hosts.Readers formats/test_own_readers_hosts.py hosts)
forebay_add_pytest(Python.JaxAndGluon frontends/python/test_jax_and_gluon.py hosts)
forebay_add_pytest(Python.ManualWithJax frontends/python/test_manual_examples.py hosts)
forebay_add_pytest(Python.Loader frontends/python/test_loader.py hosts)
set(python ${PROJECT_SOURCE_DIR}/build/hosts/pytorch/bin/python)
forebay_add_pytest(Python.Images frontends/python/test_images.py hosts)
forebay_add_pytest(Python.Interrupts frontends/python/test_interrupts.py hosts)
forebay_add_pytest(Python.ManualWithTorch frontends/python/test_manual_examples.py hosts)
forebay_add_pytest(Python.Torch frontends/python/test_torch.py hosts)
forebay_add_pytest(Python.TorchRanks frontends/python/test_torch_ranks.py hosts)
forebay_add_pytest(Python.TorchTransforms frontends/python/test_torch_transforms.py hosts)
forebay_add_pytest(Python.Trainers frontends/python/test_trainers.py hosts)
forebay_add_pytest(Python.TrainersFeatures frontends/python/test_trainers_features.py hosts)
forebay_add_pytest(Python.TorchExamples frontends/python/test_torch_examples.py hosts)
if(FOREBAY_CAFFE)
  add_executable(caffe_solvers frontends/caffe/caffe_solvers.cpp)
  target_link_libraries(caffe_solvers PRIVATE forebay_caffe_layer)
  set_target_properties(caffe_solvers PROPERTIES CXX_STANDARD 14 CXX_VISIBILITY_PRESET default)
endif()
