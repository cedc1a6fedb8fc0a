add_executable(gather_loop gather_loop.cpp)
target_link_libraries(gather_loop PRIVATE forebay_engine PkgConfig::lmdb)
