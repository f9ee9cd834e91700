#!/usr/bin/env bash
# The script behind ./run bench wasm and arm. Takes the build directory, then one of:
#   wasm  times SIMD128 against the scalar build, in turns, under node
#   arm   counts the instructions of a step under qemu, where a time would mean nothing
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=cmake/apt.sh
source "$root/cmake/apt.sh"
# shellcheck source=cmake/emscripten.sh
source "$root/cmake/emscripten.sh"
mkdir -p "$1/targets"
cd "$1/targets"

precisions=(full float16 int16 int8)
flags=(-std=c++17 -O2 -I "$root/include" -isystem /usr/include/eigen3 "$root/bench/one_model.cpp")

# Takes the CPU, then the first four arguments of one_model. Runs of two lengths cancel the set-up.
instructions_a_step() {
  local steps counts=()
  for steps in 2 4; do
    counts+=("$(qemu-aarch64 -cpu "$1" -singlestep -d exec,nochain -D /dev/stdout ./arm "${@:2}" "$steps" 0 |
      grep -c '^Trace')")
  done
  echo $(((counts[1] - counts[0]) / 4))  # Two more steps, in each of two calls.
}

if [[ $2 == wasm ]]; then
  set_up_emscripten
  em++ "${flags[@]}" "${emscripten_link_flags[@]}" -o scalar.js
  em++ "${flags[@]}" "${emscripten_link_flags[@]}" -msimd128 -o simd128.js
  echo "Speed-ups over the scalar build in float, for an LSTM with I = H and T = 50: ${precisions[*]}"
  for shape in '32 1' '128 1' '128 16' '256 1' '256 32'; do
    read -r units sequences <<<"$shape"
    printf 'H = %3d, N = %2d' "$units" "$sequences"
    model=("$units" "$sequences" 50 0.1)
    for precision in "${precisions[@]}"; do
      for _ in 1 2 3; do
        echo "$("${node[@]}" scalar.js best full "${model[@]}")" \
          "$("${node[@]}" simd128.js best "$precision" "${model[@]}")"
      done | awk '{print $1 / $2}' | sort -g | awk 'NR == 2 {printf "%8.1fx", $1}'
    done
    echo
  done
else
  apt_install g++-aarch64-linux-gnu qemu-user
  aarch64-linux-gnu-g++ "${flags[@]}" -static -o arm
  echo "Instructions in a step of an LSTM with I = H = 64: portable, NEON, and NEON on a Cortex-A53"
  for sequences in 1 20; do
    for precision in "${precisions[@]}"; do
      printf 'N = %2d %8s %8d %8d %8d\n' "$sequences" "$precision" \
        "$(instructions_a_step max portable "$precision" 64 "$sequences")" \
        "$(instructions_a_step max best "$precision" 64 "$sequences")" \
        "$(instructions_a_step cortex-a53 best "$precision" 64 "$sequences")"
    done
  done
fi
