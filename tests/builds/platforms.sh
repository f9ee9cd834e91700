# shellcheck shell=bash disable=SC2154,SC2034
# The variants for other platforms and package managers. variant.sh sources this, and lends it helpers.

# shellcheck source=cmake/emscripten.sh
source "$root/cmake/emscripten.sh"

# Builds the project's own test programs into ./build. Takes the prefix of a cross compiler's name,
# its suffix, and then options for CMake.
cross_build_suites() {
  apt_install googletest libcli11-dev nlohmann-json3-dev ninja-build || true
  link_headers
  cmake -S "$root" -B build -G Ninja --log-level=NOTICE \
    -DCMAKE_CXX_COMPILER="$1-g++$2" -DCMAKE_C_COMPILER="$1-gcc$2" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" -DCMAKE_CROSSCOMPILING_EMULATOR="${emulator[0]}" \
    -DCMAKE_EXE_LINKER_FLAGS=-static -DRNNKIT_{WERROR=ON,BUILD_EXAMPLES=OFF,BUILD_ONNXRUNTIME=OFF} \
    -DOpenMP_gomp_LIBRARY="$("$1-g++$2" -print-file-name=libgomp.a)" \
    -DCMAKE_DISABLE_FIND_PACKAGE_{GTest,CLI11}=ON "${cross_dependencies[@]}" \
    -DFETCHCONTENT_SOURCE_DIR_{GOOGLETEST=/usr/src/googletest,CLI11="$PWD/cli11"} "${@:3}"
  cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-2}" --target "${programs[@]}"
}

# Installs the shared library into ./installed. Takes options for CMake.
cross_install_library() {
  apt_install nlohmann-json3-dev ninja-build || true
  link_headers
  cmake -S "$root" -B build -G Ninja --log-level=NOTICE "${cross_dependencies[@]}" \
    -DRNNKIT_BUILD_{LIBRARY=ON,TESTS=OFF,EXAMPLES=OFF,ONNXRUNTIME=OFF} -DBUILD_SHARED_LIBS=ON \
    -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror' -DCMAKE_INSTALL_PREFIX="$PWD/installed" "$@"
  cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-2}" --target install
}

# Takes a C compiler and its flags.
link_c_example() {
  "$@" -std=c99 -pedantic -Wall -Werror "$root/examples/c/stream.c" -I installed/include \
    -L installed/lib -lrnnkit -o "stream$suffix"
}

# A cross compiler must see these libraries, and no other headers of this system.
link_headers() {
  mkdir -p json/{include,share/cmake} cli11/include eigen
  ln -sfn /usr/include/nlohmann json/include/nlohmann
  cp -R /usr/share/cmake/nlohmann_json json/share/cmake
  ln -sfn /usr/include/CLI cli11/include/CLI
  ln -sfn "$eigen"/{Eigen,unsupported} eigen
  cross_dependencies=(-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON -DFETCHCONTENT_SOURCE_DIR_EIGEN="$PWD/eigen"
    -Dnlohmann_json_DIR="$PWD/json/share/cmake/nlohmann_json")
}

# ---- Arm -----------------------------------------------------------------------------------------

set_up_arm() {
  apt_install g++-aarch64-linux-gnu qemu-user || true
  need qemu-aarch64
  emulator=(qemu-aarch64 -cpu max)
}

# Takes a compiler and its flags.
replay_on_each_arm() {
  set_up_arm
  replay float "$@" -O2 -static
  qemu-aarch64 -cpu cortex-a53 ./replay <"$recordings"
  compile "$@" -O2 -static "$here/print_cpu.cpp" -o print_cpu
  expect_cpu "neon asimddp i8mm" qemu-aarch64 -cpu max
  expect_cpu "neon asimddp" qemu-aarch64 -cpu neoverse-n1
  expect_cpu neon qemu-aarch64 -cpu cortex-a53
}

check_aarch64() { replay_on_each_arm aarch64-linux-gnu-g++; }
check_aarch64_clang() { replay_on_each_arm clang++ --target=aarch64-linux-gnu -Qunused-arguments; }

check_aarch64_double() {
  set_up_arm
  replay double aarch64-linux-gnu-g++ -O2 -static
}

check_aarch64_suites() {
  set_up_arm
  programs=(rnnkit_tests rnnkit_custom_tests)
  cross_build_suites aarch64-linux-gnu '' -DCMAKE_SYSTEM_{NAME=Linux,PROCESSOR=aarch64}
  local cpu filter='-*portable*:*FullSize*:Limits.*:*Hosts.*'
  for cpu in max cortex-a53; do
    qemu-aarch64 -cpu "$cpu" build/tests/rnnkit_tests --gtest_brief=1 --gtest_filter="$filter"
  done
  "${emulator[@]}" build/tests/custom/rnnkit_custom_tests --gtest_brief=1
}

check_neon_pipelines() {
  apt_install g++-aarch64-linux-gnu llvm-19 || true
  compile aarch64-linux-gnu-g++ -O2 -c "$here/neon_tiles.cpp" -o gcc.o
  compile clang++ --target=aarch64-linux-gnu -O2 -c "$here/neon_tiles.cpp" -o clang.o
  local object
  for object in gcc.o clang.o; do python3 "$here/pipelines.py" "$object" -19; done
}

# ---- WebAssembly ---------------------------------------------------------------------------------

# Takes a scalar, then flags.
replay_wasm() {
  set_up_emscripten
  compile em++ -O2 "${@:2}" -DSCALAR="$1" -c "$here/replay.cpp" -o replay.o
  em++ "${emscripten_link_flags[@]}" replay.o -o replay.js
  "${node[@]}" replay.js <"$recordings" 2>&1 | tee output
  [[ ${2:-} != -msimd128 ]] || grep -q '^simd128' output || fail "SIMD128 was not in use"
}

check_wasm() { replay_wasm float -msimd128; }
check_wasm_double() { replay_wasm double -msimd128; }
check_wasm_scalar() { replay_wasm float; }

# ---- 32-bit x86 ----------------------------------------------------------------------------------

check_i386() {
  apt_install g++-i686-linux-gnu qemu-user || true
  local i686=(i686-linux-gnu-g++ -O1 -msse2 -mfpmath=sse -static)
  compile "${i686[@]}" -x c++ - -o probe <<<'int main() {}'
  ./probe 2>/dev/null || emulator=(qemu-i386)
  replay float "${i686[@]}"
  compile "${i686[@]}" -DSCALAR=float "$here"/{address_space,instantiate}.cpp -o address_space
  "${emulator[@]}" ./address_space
}

# ---- Windows -------------------------------------------------------------------------------------

mingw=x86_64-w64-mingw32-g++-posix

set_up_mingw() {
  apt_install g++-mingw-w64-x86-64-posix nlohmann-json3-dev "$@" || true
  need "$mingw"
  link_headers
}

set_up_wine() {
  set_up_mingw wine wine64
  need wine
  export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe='
  # Wine takes the encoding of file names from the locale.
  export LC_ALL=C.UTF-8
  emulator=(wine)
  suffix=.exe
  wineboot --init
}

# Takes a compiler and its flags. The macros are hidden only once, so each header comes first.
check_windows_macros() {
  local header
  for header in "$root"/include/rnnkit/*.hpp; do
    grep -q '^#include' "$header" || continue
    [[ $(grep -m1 '^#include' "$header") == *hide_macros.inc* &&
      $(tail -1 "$header") == *restore_macros.inc* ]] || fail "$header does not hide the macros"
  done
  compile "$@" -isystem json/include -fsyntax-only "$here/after_windows_h.cpp"
}

check_mingw() {
  set_up_wine
  check_windows_macros "$mingw" -fopenmp
  compile "$mingw" -O2 -c "$here/windows_start.cpp" -o windows_start.o
  linked_first=(windows_start.o)
  replay float "$mingw" -O2 -static
}

check_mingw_suites() {
  set_up_wine
  programs=(rnnkit_{files_test,tests,custom_tests})
  cross_build_suites x86_64-w64-mingw32 -posix -DCMAKE_SYSTEM_{NAME=Windows,PROCESSOR=AMD64}
  local program
  for program in "${programs[@]}"; do
    wine "$(find build -name "$program.exe")" --gtest_brief=1
  done
}

check_mingw_library() {
  set_up_wine
  cross_install_library -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_CXX_COMPILER="$mingw"
  x86_64-w64-mingw32-objdump -p installed/bin/librnnkit.dll | grep 'DLL Name' >needed
  ! grep -vi -e kernel32 -e msvcrt -e api-ms-win needed || fail "the DLL needs MinGW's"
  grep -q rnnkit_stream_open installed/lib/librnnkit.def || fail "the C interface is not exported"
  ! grep -vE '^EXPORTS|^ +(rnnkit_|_ZN6rnnkit)' installed/lib/librnnkit.def || fail "it exports more"
  link_c_example "${mingw/g++/gcc}"
  cp installed/bin/librnnkit.dll "$root/examples/c/lstm.safetensors" .
  wine stream.exe lstm.safetensors <<<'1 -1 0.5 2' 2>&1 | tee output
  grep -q "running on $(cpu_by_linux | cut -d' ' -f1)" output || fail "it has slower kernels"
  grep -q -- '-0.13993. 0.08115. -0.17583.' output || fail "the outputs are not PyTorch's"
}

check_clang_cl() {
  set_up_mingw clang llvm
  local library instruction flags=(--target=x86_64-pc-windows-msvc -fno-ms-compatibility
    -fms-compatibility-version=19.20 -fgnuc-version=7 -fno-delayed-template-parsing)
  library=$(dirname "$("$mingw" -print-libgcc-file-name)")/include/c++
  flags+=(-isystem "$library" -isystem "$library/x86_64-w64-mingw32"
    -idirafter /usr/x86_64-w64-mingw32/include -include "$here/msvc_prelude.hpp")
  compile clang++ "${flags[@]}" -O1 -DSCALAR=float -c "$here/replay.cpp" -o kernels.obj
  llvm-objdump -d kernels.obj >kernels.txt
  for instruction in cpuid 'vfmadd.*%'{y,z}mm 'vpdpbusd.*%'{y,z}mm prefetch; do
    grep -q "$instruction" kernels.txt || fail "the object has no $instruction"
  done
}

# ---- macOS ---------------------------------------------------------------------------------------

# Takes zig's name for an architecture, and Apple's. Nothing here can run the result.
link_for_macos() {
  apt_install python3-venv file || true
  [[ -x venv/bin/python-zig ]] || { python3 -m venv venv && venv/bin/pip install --quiet ziglang; }
  local tool
  for tool in cc c++; do
    printf '#!/bin/sh\nexec %q %s -target %s-macos "$@"\n' "$PWD/venv/bin/python-zig" $tool "$1" >$tool
    chmod +x $tool
  done
  export ZIG_GLOBAL_CACHE_DIR=$work/cache
  cross_install_library -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_CXX_COMPILER="$PWD/c++" \
    -DCMAKE_BUILD_WITH_INSTALL_NAME_DIR=ON -DCMAKE_INSTALL_NAME_TOOL="$(command -v true)"
  link_c_example ./cc
  [[ $(file stream) == *"Mach-O 64-bit $2 executable"* ]] || fail "the program is not for $2"
}

check_macos_arm64() { link_for_macos aarch64 arm64; }
check_macos_x86_64() { link_for_macos x86_64 x86_64; }

# ---- Packaging -----------------------------------------------------------------------------------

check_fetched_library() { "$root/tests/packaging/consume.sh" fetched_library; }

check_conan() {
  apt_install python3-venv cmake make || true
  if [[ ! -x venv/bin/conan ]]; then
    python3 -m venv venv
    venv/bin/pip install --quiet 'conan>=2.4,<3'
  fi
  export CONAN_HOME=$work/home
  rm -rf "$CONAN_HOME"
  venv/bin/conan profile detect
  EIGEN_DIR=$eigen venv/bin/conan create --no-remote "$root/tests/packaging/system_eigen"
  venv/bin/conan create --no-remote "$root" -s compiler.cppstd=17 -s build_type=Debug \
    -c tools.cmake.cmake_layout:test_folder="$work/test" -c tools.cmake.cmaketoolchain:user_presets=
}

check_workflow() {
  from_conda bin/actionlint actionlint
  environment/bin/actionlint "$root"/.github/workflows/*.yml
}
