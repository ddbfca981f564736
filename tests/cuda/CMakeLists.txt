# The same tests twice: with the kernels built as plain C++ on an emulated device, and on the GPU.
add_library(cuda_test_cases OBJECT kernels_test.cpp msm_test.cpp backend_test.cpp
  ntt_test.cpp point_program_test.cpp rows_test.cpp trees_test.cpp tune_test.cpp)
target_include_directories(cuda_test_cases PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cuda_test_cases PUBLIC filprove_cpu GTest::gmock GTest::gtest_main)

file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cuda/kernels/*.cu
  ${PROJECT_SOURCE_DIR}/src/cuda/trees/*.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(emulated_cuda STATIC emulated_runtime.cpp ${kernels} $<TARGET_OBJECTS:filprove_cuda_host>)
# The kernels read the host's types as their own, which have the same bytes.
target_compile_options(emulated_cuda PRIVATE -fno-strict-aliasing)
target_include_directories(emulated_cuda PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(emulated_cuda PUBLIC filprove_groth16)

add_executable(cuda_emulated_test arithmetic_test.cpp pinning_test.cpp plan_test.cpp profiles_test.cpp)
target_link_libraries(cuda_emulated_test PRIVATE cuda_test_cases emulated_cuda filprove_filecoin)
gtest_discover_tests(cuda_emulated_test DISCOVERY_MODE PRE_TEST TEST_PREFIX emulated.
  PROPERTIES LABELS cuda)

# The emulated back end comes first and whole, so the engine never reaches the real one.
add_executable(cuda_engine_test engine_test.cpp)
filprove_sanitizable(cuda_engine_test)
target_link_libraries(cuda_engine_test PRIVATE
  $<LINK_LIBRARY:WHOLE_ARCHIVE,emulated_cuda> filprove_engine TBB::tbb GTest::gmock GTest::gtest_main)
gtest_discover_tests(cuda_engine_test DISCOVERY_MODE PRE_TEST TEST_PREFIX emulated.
  PROPERTIES LABELS cuda TIMEOUT 600)

# The whole program on the emulated cards, for the status page's tests.
add_executable(filprove_emulated emulated_cards.cpp ${PROJECT_SOURCE_DIR}/src/cli/main.cpp)
target_link_libraries(filprove_emulated PRIVATE
  $<LINK_LIBRARY:WHOLE_ARCHIVE,emulated_cuda> filprove_cli)

if(FILPROVE_CUDA)
  add_executable(cuda_test $<TARGET_OBJECTS:cuda_test_cases>)
  target_link_libraries(cuda_test PRIVATE filprove_cuda filprove_cpu GTest::gmock GTest::gtest_main)
  gtest_discover_tests(cuda_test DISCOVERY_MODE PRE_TEST TEST_PREFIX gpu. PROPERTIES LABELS gpu)
endif()
