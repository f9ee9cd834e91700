#!/usr/bin/env bash
# Checks one variant. Most build replay.cpp, without OpenMP and with warnings as errors, and run it.
# Takes the variant, a directory to build in, the file of recordings and Eigen's include directory.
# A missing tool is a failure, so that a variant passes only if it ran.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(cd "$here/../.." && pwd)
# shellcheck source=cmake/apt.sh
source "$root/cmake/apt.sh"
# shellcheck source=cmake/peers.sh
source "$root/cmake/peers.sh"
# shellcheck source=tests/builds/platforms.sh
source "$here/platforms.sh"

readonly variant=$1 work=$2 recordings=$3
eigen=$4
emulator=()
suffix=
linked_first=()

fail() {
  echo "$variant: $1" >&2
  exit 1
}

need() { has "$1" || fail "$1 is not installed"; }

# Takes a compiler and its arguments.
compile() {
  need "$1"
  $(command -v ccache) "$1" -std=c++17 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror \
    -I "$root/include" -I "$root/tests" -isystem "$eigen" "${@:2}"
}

# Takes a file that a package has, then the package. Installs it from conda-forge into ./environment.
from_conda() {
  [[ -e environment/$1 ]] || conda_environment "$work/environment" --quiet "$2" ||
    fail "$2 could not be installed from conda-forge"
}

# Takes a package of GCC.
replay_with_conda_gcc() {
  from_conda bin/x86_64-conda-linux-gnu-g++ "$1"
  environment/bin/x86_64-conda-linux-gnu-g++ --version
  replay float "$work/environment/bin/x86_64-conda-linux-gnu-g++" -O2
}

# Takes a scalar, a compiler and its flags.
replay() {
  local scalar=$1
  shift
  echo "$scalar, $*"
  compile "$@" -DSCALAR="$scalar" -c "$here/replay.cpp" -o replay.o
  "$@" "${linked_first[@]}" replay.o -pthread -o "replay$suffix"
  "${emulator[@]}" "./replay$suffix" <"$recordings"
}

# Takes a scalar, a sanitizer and further flags.
replay_sanitized() {
  need clang++
  clang++ -fsanitize="$2" -x c++ - -o probe <<<'int main() {}' ||
    fail "Clang's sanitizers are not installed (libclang-rt-dev on Debian)"
  replay "$1" clang++ -gline-tables-only -fno-sanitize-recover=all -fsanitize="$2" "${@:3}"
}

# Of two copies of an inline function the linker keeps the first, here the one built for AVX2.
replay_without_avx() {
  need qemu-x86_64
  compile g++ "$1" -mavx2 -mfma -DSCALAR=float -c "$here/instantiate.cpp" -o never_called.o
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

# Takes what print_cpu.cpp should print, then an emulator, if any.
expect_cpu() {
  local found
  found=$("${@:2}" ./print_cpu 2>/dev/null)
  [[ $found == "$1" ]] || fail "${*:2} gives '$found', not '$1'"
}

# Prints what print_cpu.cpp should, from the kernel's own reading of this CPU.
cpu_by_linux() {
  local flags isa=portable
  flags="$(grep -m1 '^flags' /proc/cpuinfo) "
  [[ $flags == *" avx2 "* && $flags == *" fma "* && $flags == *" f16c "* ]] && isa=avx2
  [[ $flags == *" avx512f "* && $flags == *" avx512bw "* ]] && isa=avx512
  [[ $flags == *" avx512_vnni "* ]] && isa+=" avx512_vnni"
  [[ $flags == *" avx_vnni "* ]] && isa+=" avx_vnni"
  echo "$isa"
}

# Takes the message, a header and flags.
expect_refusal() {
  local output
  output=$(compile g++ "${@:3}" -E -o /dev/null -x c++ - <<<"#include <$2>" 2>&1) || true
  [[ $output == *"#error \"$1"* ]] || fail "${*:3} does not give '$1'"
}

# Takes how often a file should be told to optimise, a compiler and its flags, and last the file's text.
expect_messages() {
  local output
  output=$(compile "${@:2:$#-2}" -c -o unoptimised.o -x c++ - <<<"${!#}" 2>&1) || fail "$output"
  [[ $(grep -c 'without optimisation' <<<"$output") == "$1" ]] || fail "${*:2} gives: $output"
}

readonly two_pools='#include <rnnkit/layers.hpp>
  template decltype(rnnkit::pool_forward<float>) rnnkit::pool_forward<float>;
  template decltype(rnnkit::pool_forward<double>) rnnkit::pool_forward<double>;'

mkdir -p "$work"
cd "$work"
case $variant in
  # Inlining the checks of every precision's tiles, or optimising both kinds there, takes minutes.
  address) replay_sanitized float address -O1 -fsanitize-address-outline-instrumentation ;;
  undefined) replay_sanitized float undefined -O0 -std=c++20 -fno-exceptions -fno-rtti ;;
  thread) TSAN_OPTIONS=halt_on_error=1 replay_sanitized double thread -O1 ;;
  no_avx) replay_without_avx -O2 ;;
  no_avx_unoptimised) replay_without_avx -O0 ;;
  fast_math_gcc) for scalar in float double; do replay "$scalar" g++ -O2 -ffast-math; done ;;
  fast_math_clang) for scalar in float double; do replay "$scalar" clang++ -O2 -ffast-math; done ;;
  mixed_flags)
    for flags in -O0 -O2 '-O2 -ffast-math' '-O2 -ffinite-math-only' \
      '-O2 -march='{nehalem,haswell,skylake-avx512,icelake-server,sapphirerapids}; do
      # shellcheck disable=SC2086
      compile g++ $flags -E -P -x c++ - <<<$'#include <rnnkit/api.hpp>\nRNNKIT_ABI' | tail -1
    done >namespaces
    [[ -z $(sort namespaces | uniq -d) ]] || fail "different flags share a namespace"
    compile g++ -O2 -ffast-math -Dmain=never_called -Wno-return-type \
      -c "$root/examples/quick_start/quick_start.cpp" -o never_called.o
    linked_first=(never_called.o)
    replay float g++ -O2
    ;;
  gcc9) replay_with_conda_gcc gxx_linux-64=9 ;;
  newest_gcc) replay_with_conda_gcc gxx_linux-64 ;;
  newest_clang)
    from_conda bin/clang++ clangxx
    environment/bin/clang++ --version
    replay float "$work/environment/bin/clang++" -O2
    ;;
  # As in RHEL 9. Only the assembler is taken, since that linker cannot read a newer C library.
  old_binutils)
    from_conda bin/x86_64-conda-linux-gnu-as binutils_impl_linux-64=2.35
    ln -sf environment/bin/x86_64-conda-linux-gnu-as as
    [[ $("$(g++ -B "$work" -print-prog-name=as)" --version) == *" 2.35"* ]] || fail "it is not in use"
    replay float g++ -O2 -B "$work"
    ;;
  unoptimised)
    for compiler in g++ clang++; do
      expect_messages 0 "$compiler" -O0 -fopenmp "$(printf '#include "%s"\n' "$root"/include/rnnkit/*.hpp)"
      expect_messages 0 "$compiler" -Og "$two_pools"
      expect_messages 1 "$compiler" -O0 "$two_pools"
      expect_messages 1 "$compiler" -O0 -isystem "$root/include" '#include <rnnkit/cells.hpp>
        bool f(rnnkit::Config& c) { return rnnkit::CustomCell::define(c, rnnkit::cells::gru).ok(); }'
    done
    expect_messages 1 g++ -O0 -DSCALAR=double "#include \"$here/instantiate.cpp\""
    ;;
  eigen5)
    from_conda include/eigen3 eigen=5
    eigen=$work/environment/include/eigen3
    replay float g++ -O2 -std=c++20 -fno-exceptions -fno-rtti
    ;;
  native) replay float clang++ -O3 -march=native ;;
  # Eigen is not a system header here, as with pkg-config. Only optimising brings the warnings out.
  avx512_warnings)
    $(command -v ccache) g++ -std=c++17 -O2 -march=skylake-avx512 -Wall -Werror \
      -I "$root/include" -I "$eigen" -c "$root/examples/quick_start/quick_start.cpp"
    ;;
  cpus)
    need qemu-x86_64
    compile g++ -O2 "$here/print_cpu.cpp" -o print_cpu
    expect_cpu "$(cpu_by_linux)"
    for cpu in Haswell Dhyana; do expect_cpu avx2 qemu-x86_64 -cpu "$cpu"; done
    for cpu in core2duo Haswell,-{f16c,fma,avx2,xsave}; do
      expect_cpu portable qemu-x86_64 -cpu "$cpu"
    done
    ;;
  too_old)
    expect_refusal "rnnkit needs C++17" rnnkit/api.hpp -std=c++14
    expect_refusal "rnnkit needs GCC 9" rnnkit/api.hpp -U__GNUC__ -D__GNUC__=8
    mkdir -p old/Eigen
    echo '#define EIGEN_VERSION_AT_LEAST(x, y, z) (x * 100 + y <= 303)' >old/Eigen/Core
    expect_refusal "rnnkit needs Eigen 3.4" rnnkit/rnnkit.hpp -I old
    ;;
  # An empty apt tree of its own, whose lock is held for the first two seconds.
  apt_lock)
    need apt-get
    mkdir -p apt/lists/partial apt/etc/{apt.conf,sources.list,preferences}.d
    printf 'Dir::%s "%s";\n' Etc "$PWD/apt/etc" State "$PWD/apt" Cache "$PWD/apt" >apt/config
    read -r _ < <(python3 -uc 'import fcntl, time
lock = open("apt/lists/lock", "w"); fcntl.lockf(lock, fcntl.LOCK_EX); print(); time.sleep(2)')
    apt=(env LC_ALL=C APT_CONFIG="$PWD/apt/config" apt-get -qq)
    output=$(wait_for_apt "${apt[@]}" update) || fail "it gave up"
    [[ $output == Waiting* ]] || fail "it did not meet the lock"
    if wait_for_apt "${apt[@]}" no-such-command; then fail "it hid an error"; fi
    ;;
  headers)
    compile_alone g++ "$root"/include/rnnkit/*.hpp
    # The variants for Arm and WebAssembly compile the two that are left out.
    mapfile -t headers < <(find "$root/include" -name '*.hpp' ! -name neon.hpp ! -name simd128.hpp)
    compile_alone clang++ "${headers[@]}"
    ;;
  # A program may include the public headers in any order, so each two are compiled both ways round.
  header_orders)
    for order in cat tac; do
      printf '#include "%s"\n' "$root"/include/rnnkit/*.hpp | "$order" |
        compile g++ -O2 -fopenmp -fsyntax-only -x c++ -
    done
    ;;
  *) "check_$variant" ;;
esac
