cmake_minimum_required(VERSION 3.28)
project(filprove VERSION 0.1.0 LANGUAGES CXX)

option(FILPROVE_CUDA "Build the CUDA back end" ON)
option(FILPROVE_TESTS "Build tests and benchmarks" ON)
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

# In the order of the layers: each may use only those before it.
foreach(folder src/base src/math src/r1cs src/groth16 src/cpu src/cuda src/filecoin src/engine
               proto src/server src/cli packaging)
  filprove_folder(${folder})
endforeach()

if(FILPROVE_TESTS)
  file(GLOB test_folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} tests/*)
  foreach(folder ${test_folders} bench fuzz)
    filprove_folder(${folder})
  endforeach()
endif()
