cmake_minimum_required(VERSION 3.28)
project(filprove VERSION 0.3.0 LANGUAGES CXX)

option(FILPROVE_CUDA "Build the CUDA back end" ON)
option(FILPROVE_TESTS "Build tests and benchmarks" ON)
option(FILPROVE_QUICK "Do not optimise the code around the arithmetic" OFF)
set(FILPROVE_CUDA_ARCHS "90-real" CACHE STRING "CUDA architectures, as CMAKE_CUDA_ARCHITECTURES")
set(FILPROVE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(FILPROVE_CUDA)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
  set(CMAKE_CUDA_ARCHITECTURES ${FILPROVE_CUDA_ARCHS})
  enable_language(CUDA)
endif()

include(cmake/targets.cmake)
include(cmake/dependencies.cmake)
enable_testing()

# Each layer may include only those before it.
set(layers base math r1cs groth16 cpu cuda filecoin sectors keys telemetry engine frontends daemon cli)
list(JOIN layers "," layer_list)
add_custom_target(check_layers ALL VERBATIM COMMENT "Checking the layers"
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/src -DLAYERS=${layer_list}
    -P ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake)

list(TRANSFORM layers PREPEND src/ OUTPUT_VARIABLE source_folders)
foreach(folder proto ${source_folders} packaging)
  filprove_folder(${folder})
endforeach()

if(FILPROVE_TESTS)
  file(GLOB test_folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} tests/*)
  foreach(folder ${test_folders} bench fuzz)
    filprove_folder(${folder})
  endforeach()
endif()
