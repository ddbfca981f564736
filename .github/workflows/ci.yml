# Everything that CI does is in .ci/run and ./run. This gives them a Debian host and keeps their
# caches.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container: rust:trixie
    env:
      XDG_CACHE_HOME: /cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: interop/client/go.mod
          cache-dependency-path: interop/client/go.sum
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: /cache
          key: ci-${{ hashFiles('environment.yml', 'scripts/lint-environment.yml') }}-${{ github.sha }}
          restore-keys: ci-${{ hashFiles('environment.yml', 'scripts/lint-environment.yml') }}-
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # .ci/run has time for only some of these tests.
  sanitizers:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      matrix:
        sanitize: ["address,undefined", thread]
    env:
      FILPROVE_SANITIZE: ${{ matrix.sanitize }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: |
          for test in {engine,daemon,http,sectors,telemetry}_test; do
            ./run build "$test"
            "build-${FILPROVE_SANITIZE/,/-}/bin/$test" --gtest_brief=1
          done

  # Builds Lotus and filecoin-ffi, which takes too long for .ci/run.
  miners:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    container: rust:trixie
    env:
      XDG_CACHE_HOME: /cache
      FILPROVE_CUDA: "OFF"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: interop/miners/go.mod
          cache-dependency-path: interop/miners/go.sum
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: /cache
          key: miners-${{ hashFiles('environment.yml', 'interop/miners/go.mod') }}-${{ github.sha }}
          restore-keys: miners-${{ hashFiles('environment.yml', 'interop/miners/go.mod') }}-
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ./run miners
