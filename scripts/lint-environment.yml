# The linters. Beside the toolchain's packages the solver would pick a very old clang.
name: filprove-lint
channels:
  - conda-forge
dependencies:
  - clang=22
  - clang-tools=22
  - shellcheck=0.11
  - python=3.13
  - pytest
  - ruff
  - mypy
  - biome
