#!/usr/bin/env bash
# Builds replay.cpp in each variant, without OpenMP and with warnings as errors, and runs it.
# Takes a build directory that has rnnkit_record, then the variants to run (default: all).
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(cd "$here/../.." && pwd)
# shellcheck source=cmake/apt.sh
source "$root/cmake/apt.sh"
# shellcheck source=cmake/peers.sh
source "$root/cmake/peers.sh"

readonly all_variants=(address aarch64 no_avx thread no_avx_unoptimised fast_math_gcc
  fast_math_clang eigen5 native headers)
readonly skipped=77
build_dir=$(cd "$1" && pwd)
shift
work=$build_dir/variants
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
eigen=$(pkg-config --cflags-only-I eigen3 | sed 's/^-I//; s/ *$//')
emulator=()
linked_first=()

skip() {
  echo "$1"
  exit "$skipped"
}

need() {
  local tool
  for tool in "$@"; do has "$tool" || skip "$tool is not installed"; done
}

# Takes a compiler and its arguments.
compile() {
  need "$1"
  $(command -v ccache) "$1" -std=c++17 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror \
    -I "$root/include" -I "$root/tests" -isystem "$eigen" "${@:2}"
}

# Takes a scalar, a compiler and its flags.
replay() {
  local scalar=$1
  shift
  echo "$scalar, $*"
  compile "$@" -DSCALAR="$scalar" -c "$here/kernels.cpp" -o kernels.o
  compile "$@" -DSCALAR="$scalar" -c "$here/replay.cpp" -o replay.o
  "$@" "${linked_first[@]}" replay.o kernels.o -pthread -o replay
  "${emulator[@]}" ./replay <"$work/recordings"
}

# Takes a scalar, a sanitizer and further flags.
replay_sanitized() {
  need clang++
  clang++ -fsanitize="$2" -x c++ - -o probe <<<'int main() {}' ||
    skip "Clang's sanitizers are not installed (libclang-rt-dev on Debian)"
  replay "$1" clang++ -gline-tables-only -fno-sanitize-recover=all -fsanitize="$2" "${@:3}"
}

# Of two copies of an inline function the linker keeps the first, here the one built for AVX2.
replay_without_avx() {
  [[ $(uname -m) == x86_64 ]] || skip "this machine is not an x86"
  need qemu-x86_64
  compile g++ "$1" -mavx2 -mfma -DSCALAR=float -c "$here/kernels.cpp" -o never_called.o
  linked_first=(never_called.o)
  emulator=(qemu-x86_64 -cpu core2duo)
  replay float g++ "$1"
}

# Takes a compiler, then headers.
compile_alone() {
  local header
  for header in "${@:2}"; do
    compile "$1" -fopenmp -fsyntax-only -x c++ - <<<"#include \"$header\""
  done
}

run_variant() {
  local scalar
  case $1 in
    # Optimising the instrumented tiles of every precision would take minutes.
    address) replay_sanitized float address,undefined -O0 -std=c++20 -fno-exceptions -fno-rtti ;;
    thread) TSAN_OPTIONS=halt_on_error=1 replay_sanitized double thread -O1 ;;
    aarch64)
      need qemu-aarch64
      emulator=(qemu-aarch64)
      for scalar in float double; do replay "$scalar" aarch64-linux-gnu-g++ -O2 -static; done
      ;;
    no_avx) replay_without_avx -O2 ;;
    no_avx_unoptimised) replay_without_avx -O0 ;;
    fast_math_gcc) for scalar in float double; do replay "$scalar" g++ -O2 -ffast-math; done ;;
    fast_math_clang) for scalar in float double; do replay "$scalar" clang++ -O2 -ffast-math; done ;;
    eigen5)
      eigen=$work/eigen5/environment/include/eigen3
      [[ -d $eigen ]] || conda_environment "$PWD/environment" 'eigen=5' ||
        skip "Eigen 5 could not be installed from conda-forge"
      replay float g++ -O2 -std=c++20 -fno-exceptions -fno-rtti
      ;;
    native) replay float clang++ -O3 -march=native ;;
    headers)
      shopt -s globstar
      compile_alone g++ "$root"/include/rnnkit/*.hpp
      compile_alone clang++ "$root"/include/rnnkit/**/*.hpp
      ;;
  esac
}

# Runs a variant in a directory of its own, and leaves its exit status there.
judge() {
  local status
  mkdir -p "$work/$1"
  cd "$work/$1"
  SECONDS=0
  set +e
  (
    set -e
    run_variant "$1"
  ) >log 2>&1
  status=$?
  case $status in
    0) echo "$1: passed in $SECONDS s" ;;
    "$skipped") echo "$1: SKIPPED: $(tail -n 1 log)" ;;
    *) echo "$1: FAILED with status $status"$'\n'"$(cat log)" ;;
  esac
  echo "$status" >status
}

(($# > 0)) || set -- "${all_variants[@]}"
for variant in "$@"; do
  if [[ " ${all_variants[*]} " != *" $variant "* ]]; then
    echo "There is no variant '$variant'. These exist: ${all_variants[*]}" >&2
    exit 2
  fi
  rm -f "$work/$variant/status"
done

mkdir -p "$work"
"$build_dir/tests/builds/rnnkit_record" >"$work/recordings"
for variant in "$@"; do
  while (($(jobs -pr | wc -l) >= jobs)); do wait -n; done
  judge "$variant" &
done
wait
for variant in "$@"; do grep -qxE "0|$skipped" "$work/$variant/status"; done
