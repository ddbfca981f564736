# The build toolchain and libraries. `./run` creates this environment when it is missing.
name: filprove
channels:
  - conda-forge
dependencies:
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-static
  - cuda-cccl
  - cuda-nvtx-dev
  - cuda-cuobjdump
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake
  - ninja
  - ccache
  - pkg-config
  - libblst
  - libgrpc
  - libprotobuf
  - cli11
  - spdlog
  - tomlplusplus
  - simdjson
  - nlohmann_json
  - prometheus-cpp
  - tbb-devel
  - cpp-httplib
  - libsodium
  - openssl
  - gtest
  # For tests and scripts only.
  - python=3.13
  - pytest
