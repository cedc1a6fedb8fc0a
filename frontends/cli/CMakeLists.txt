find_package(Boost CONFIG QUIET COMPONENTS program_options)
forebay_require(Boost_FOUND libboost-program-options-dev)
find_package(nlohmann_json QUIET)
forebay_require(nlohmann_json_FOUND nlohmann-json3-dev)
forebay_require_module(fuse3 libfuse3-dev)

add_executable(forebay_cli
  arguments.cpp
  disk_mount.cpp
  emulate_disk.cpp
  info.cpp
  main.cpp
  output_file.cpp
  plan.cpp
  read.cpp
  read_report.cpp
  report.cpp
  terminal.cpp)
target_compile_definitions(forebay_cli PRIVATE FOREBAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(forebay_cli PRIVATE
  forebay_engine forebay_emulation Boost::program_options nlohmann_json::nlohmann_json PkgConfig::fuse3)
set_target_properties(forebay_cli PROPERTIES OUTPUT_NAME forebay)
install(TARGETS forebay_cli)
