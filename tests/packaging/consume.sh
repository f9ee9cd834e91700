#!/usr/bin/env bash
# Takes rnnkit into a project outside the checkout by one route, and trains a model there.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export CXX=${CXX:-c++}
readonly skipped=77

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir source
cp -R "$root"/{CMakeLists.txt,CMakePresets.json,LICENSE,cmake,include,bindings,tests,examples,bench} source
cp -R "$root/tests/packaging/consumer" .

need() {
  "$@" >/dev/null 2>&1 && return
  echo "Skipped, because this fails: $*"
  exit "$skipped"
}

# Sets `version` to CMake's idea of it. Installing must work with a compiler that lacks OpenMP.
configure() {
  cmake -S source --preset install -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON
  need grep '^Eigen3_DIR:PATH=/' source/build-install/CMakeCache.txt
  version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' source/build-install/CMakeCache.txt)
}

# Leaves nothing of rnnkit but ./moved.
install_and_move() {
  configure
  cmake --install source/build-install --prefix "$work/installed"
  mv installed moved
  rm -rf source
}

# The program must learn, and its version macros must agree with the package, if there is one.
train() { "$1" | tee output && grep -qF "rnnkit ${version:-}" output; }

train_with_cmake() {
  cmake -S consumer -B build "$@"
  cmake --build build
  train build/train
}

# Takes a pattern for the error, then options for CMake.
expect_refusal() {
  rm -rf refused
  if cmake -S consumer -B refused "${@:2}" >output 2>&1 || ! grep -q "$1" output; then
    cat output
    echo "Expected an error with '$1' from: ${*:2}"
    exit 1
  fi
}

compile() { "$CXX" -std=c++17 consumer/train.cpp -o train "$@"; }

compile_with_bare_includes() {
  local eigen
  need pkg-config --exists eigen3
  read -ra eigen <<<"$(pkg-config --cflags-only-I eigen3)"
  compile -I source/include "${eigen[@]}" "$@"
}

case ${1:-} in
  find_package)
    install_and_move
    export CMAKE_PREFIX_PATH=$work/moved:${CMAKE_PREFIX_PATH:-}
    train_with_cmake -DVERSION="$version" -DCOMPONENTS=openmp
    expect_refusal "requested version" -DVERSION=99
    expect_refusal "component openmp" -DCOMPONENTS=openmp -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON
    ;;
  add_subdirectory) train_with_cmake -DSUBDIRECTORY="$work/source" ;;
  fetch_content)
    need git --version
    git=(git -C source -c user.name=test -c user.email=test@example.invalid)
    "${git[@]}" init --quiet
    "${git[@]}" add .
    "${git[@]}" commit --quiet --no-gpg-sign --message Release
    "${git[@]}" tag --no-sign release
    train_with_cmake -DGIT_URL="file://$work/source" -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON
    ;;
  pkg_config)
    need pkg-config --exists eigen3
    install_and_move
    export PKG_CONFIG_PATH=$work/moved/share/pkgconfig:${PKG_CONFIG_PATH:-}
    pkg-config --print-errors --exact-version "$version" rnnkit
    read -ra flags <<<"$(pkg-config --cflags --libs rnnkit)"
    compile "${flags[@]}"
    train ./train
    ;;
  archive)
    configure
    cpack --config source/build-install/CPackConfig.cmake
    rm -rf source _CPack_Packages
    tar -xzf "rnnkit-$version.tar.gz"
    train_with_cmake -DCMAKE_PREFIX_PATH="$work/rnnkit-$version"
    ;;
  bare_include)
    compile_with_bare_includes
    train ./train
    ;;
  compile_time)
    TIMEFORMAT="$CXX -O2, with inference, training and backward in float: %U s user, %S s system"
    time CCACHE_DISABLE=1 compile_with_bare_includes -O2
    ;;
  *)
    echo "Usage: $0 find_package | add_subdirectory | fetch_content | pkg_config | archive |" \
      "bare_include | compile_time" >&2
    exit 2
    ;;
esac
