add_executable(witness_bench witness_bench.cpp)
target_link_libraries(witness_bench PRIVATE filprove_filecoin)

if(FILPROVE_CUDA)
  add_executable(kernels_bench kernels.cpp)
  target_link_libraries(kernels_bench PRIVATE filprove_cuda)
  add_executable(derive_bench derive.cpp)
  target_link_libraries(derive_bench PRIVATE filprove_cuda filprove_filecoin)
endif()
