# Everything that CI does is in .ci/run. This only gives it a Debian host and keeps its caches.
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
