#!/usr/bin/env bash
# Takes rnnkit into a project outside the checkout by one route, and trains or runs a model there.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export CXX=${CXX:-c++}
readonly skipped=77

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir source
cp -R "$root"/{CMakeLists.txt,CMakePresets.json,LICENSE,cmake,include,bindings,tests,examples,bench} source
cp -R "$root"/tests/packaging/{,c_}consumer "$root/examples/c/lstm.safetensors" .
cp "$root/examples/c/stream.c" consumer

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
  [[ -z $(find build -name librnnkit.a) ]]
}

# Takes programs, each of which must print what torch.nn.LSTM gives.
run_model() {
  local program
  for program in "$@"; do
    "$program" lstm.safetensors <<<'1 -1 0.5 2' | tee output
    grep -q -- '^-0.13993. 0.08115. -0.17583.$' output
  done
}

run_model_both_ways() {
  cmake -S consumer -B build -DRUN_MODEL=ON -DCMAKE_BUILD_TYPE=Debug "$@"
  cmake --build build --parallel 2
  run_model build/{with_headers,with_library,stream}
}

# Takes a directory and a tag.
make_repository() {
  local git=(git -C "$1" -c user.name=test -c user.email=test@example.invalid)
  need git --version
  "${git[@]}" init --quiet
  "${git[@]}" add .
  "${git[@]}" commit --quiet --no-gpg-sign --message Release
  "${git[@]}" tag --no-sign "$2"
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

case ${1:-} in
  find_package)
    install_and_move
    export CMAKE_PREFIX_PATH=$work/moved:${CMAKE_PREFIX_PATH:-}
    train_with_cmake -DVERSION="$version" -DCOMPONENTS=openmp
    expect_refusal "requested version" -DVERSION=99
    expect_refusal "needs Eigen 3.4" -DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON
    expect_refusal "component openmp" -DCOMPONENTS=openmp -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON
    ;;
  add_subdirectory) train_with_cmake -DSUBDIRECTORY="$work/source" ;;
  fetch_content)
    make_repository source release
    train_with_cmake -DGIT_URL="file://$work/source" \
      -DCMAKE_DISABLE_FIND_PACKAGE_{OpenMP,nlohmann_json}=ON
    ;;
  # It takes the library that BUILD already has.
  installed_library)
    need pkg-config --exists eigen3 nlohmann_json
    cmake --install "$BUILD" --prefix "$work/installed" >/dev/null
    cmake --install "$BUILD" --prefix "$work/installed" --component library
    mv installed moved
    export CMAKE_PREFIX_PATH=$work/moved:${CMAKE_PREFIX_PATH:-}
    run_model_both_ways '-DCOMPONENTS=compiled;safetensors'
    cmake -S c_consumer -B c_build -DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON
    cmake --build c_build
    PKG_CONFIG_PATH=$(dirname "$(find "$work/moved" -name librnnkit.pc)")
    read -ra flags <<<"$(PKG_CONFIG_PATH=$PKG_CONFIG_PATH pkg-config --cflags --libs librnnkit)"
    "${CC:-cc}" -std=c99 -pedantic -Werror consumer/stream.c "${flags[@]}" -o stream
    LD_LIBRARY_PATH=$PKG_CONFIG_PATH/.. run_model c_build/stream ./stream
    ;;
  # It builds the shared library, and fetches JSON too, from a stand-in for its repository.
  fetched_library)
    make_repository source release
    mkdir -p json/single_include
    cp -R /usr/include/nlohmann json/single_include
    make_repository json v3.11.3
    export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$work/json.insteadOf
    export GIT_CONFIG_VALUE_0=https://github.com/nlohmann/json.git
    run_model_both_ways -DGIT_URL="file://$work/source" -DBUILD_SHARED_LIBS=ON \
      -DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON
    [[ -n $(find build -name json.hpp) && $(nm -D build/_deps/*/bindings/compiled/*.so) == *rnnkit_* ]]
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
    need pkg-config --exists eigen3
    read -ra flags <<<"$(pkg-config --cflags-only-I eigen3)"
    compile -I source/include "${flags[@]}"
    train ./train
    ;;
  *)
    echo "Usage: $0 find_package | add_subdirectory | fetch_content | pkg_config | archive |" \
      "bare_include | installed_library | fetched_library" >&2
    exit 2
    ;;
esac
