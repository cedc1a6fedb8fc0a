add_executable(gather_loop benchmarks/programs/gather_loop.cpp)
target_link_libraries(gather_loop PRIVATE forebay_engine PkgConfig::lmdb)

add_executable(nvram_probe runner/nvram_probe.cpp)
target_link_libraries(nvram_probe PRIVATE forebay_engine)

if(CUDAToolkit_FOUND)
  add_executable(gpu_feed benchmarks/programs/gpu_feed.cpp)
  target_link_libraries(gpu_feed PRIVATE forebay CUDA::cudart_static)
  add_dependencies(gpu_feed forebay_cuda)
endif()
