# The compiler for fuzz/run.sh. Libraries and headers come from the build toolchain.
name: filprove-fuzz
channels:
  - conda-forge
dependencies:
  - clang=22
  - compiler-rt=22
