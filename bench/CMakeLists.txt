add_executable(witness_bench witness_bench.cpp)
target_link_libraries(witness_bench PRIVATE filprove_filecoin)

if(FILPROVE_CUDA)
  add_executable(kernels_bench kernels.cpp)
  target_link_libraries(kernels_bench PRIVATE filprove_cuda)
endif()
