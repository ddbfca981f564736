# All but the kernels and the runtime is plain C++. Tests link it to host builds of those two.
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER host_sources EXCLUDE REGEX "/without_cuda\\.cpp$")
add_library(filprove_cuda_host OBJECT EXCLUDE_FROM_ALL ${host_sources})
target_link_libraries(filprove_cuda_host PUBLIC filprove_groth16)

if(FILPROVE_CUDA)
  file(GLOB_RECURSE device_sources CONFIGURE_DEPENDS *.cu)
  add_library(filprove_cuda STATIC ${device_sources} $<TARGET_OBJECTS:filprove_cuda_host>)
  set_target_properties(filprove_cuda PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static)
  target_compile_options(filprove_cuda PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:-O2 --expt-relaxed-constexpr -Werror=all-warnings -Xfatbin=-compress-all>)
  # For testing: the code path of an earlier architecture, such as 75, built to run on an H100.
  if(FILPROVE_CUDA_CODE_PATH)
    set_target_properties(filprove_cuda PROPERTIES CUDA_ARCHITECTURES OFF)
    target_compile_options(filprove_cuda PRIVATE
      "-gencode=arch=compute_${FILPROVE_CUDA_CODE_PATH},code=sm_90" -DFILPROVE_RUNS_ON=900)
  endif()
else()
  add_library(filprove_cuda STATIC without_cuda.cpp)
endif()
target_link_libraries(filprove_cuda PUBLIC filprove_groth16)
