# The README's tests on hosted runners. actionlint checks this file, but it has not been run.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: ./run test

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # Apple's Clang has no OpenMP runtime, and the scripts need a newer bash than the system's.
      - run: brew install bash coreutils eigen libomp ninja pkgconf
      # In the environment, this also reaches the projects that the tests configure.
      - run: OpenMP_ROOT=$(brew --prefix libomp) ./run test

  windows:
    runs-on: windows-2022
    timeout-minutes: 90
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - run: git config --global core.autocrlf false
        shell: bash
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          install: git
          pacboy: gcc:p cmake:p ninja:p eigen3:p
      # The examples and the packaging scripts have not been ported to Windows.
      - run: ./run test --exclude-regex '^packaging'
        env:
          CMAKE_ARGS: -DRNNKIT_BUILD_EXAMPLES=OFF

  # pyproject.toml says which wheels are built, and how they are tested.
  wheels:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2022]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: pipx run cibuildwheel==4.4.0 --output-dir wheelhouse
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: wheelhouse/*.whl
