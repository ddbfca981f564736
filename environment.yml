# The build toolchain and libraries. `./run` creates this environment when it is missing.
name: filprove
channels:
  - conda-forge
dependencies:
  # Code built with any CUDA 12 runs on driver 525 and later.
  - cuda-version=12.9
  - cuda-nvcc=12.9
  - cuda-cudart-static=12.9
  - cuda-cccl=12.9
  - cuda-nvtx-dev=12.9
  - cuda-nvml-dev=12.9
  - cuda-cuobjdump=12.9
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake>=3.28,<5
  - ninja>=1.11,<2
  - ccache>=4.9,<5
  - patchelf>=0.17,<1
  - pkg-config>=0.29,<1
  - libblst>=0.3.15,<0.4
  - libabseil>=20250512,<20270000
  - libgrpc>=1.73,<2
  - libprotobuf>=6.31,<8
  - libcurl>=8.10,<9
  - libsqlite>=3.45,<4
  - sqlitecpp>=3.3,<4
  - libboost-headers>=1.88,<2
  - cli11>=2.5,<3
  - tomlplusplus>=3.3,<4
  - simdjson>=4.0,<5
  - nlohmann_json>=3.11,<4
  - prometheus-cpp>=1.3,<2
  - tbb-devel>=2022,<2024
  - libsodium>=1.0.20,<1.1
  - openssl>=3.3,<4
  - gtest>=1.15,<2
  # For tests and scripts only.
  - python=3.13
  - pytest>=8,<10
