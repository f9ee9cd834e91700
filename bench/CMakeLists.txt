find_path(CSV_INCLUDE_DIR csv.h)
find_library(CSV_LIBRARY csv)
if(NOT CSV_INCLUDE_DIR OR NOT CSV_LIBRARY)
  message(NOTICE "rnnkit: skipping the benchmarks, which need libcsv. On Debian and Ubuntu, "
                 "install libcsv-dev.")
  return()
endif()
rnnkit_require_benchmark()
rnnkit_require_cli11()

# What every benchmark needs: shapes, inputs, rnnkit as a contender, and the FMA peak.
add_library(bench_common STATIC csv_rows.cpp peak.cpp rnnkit_workload.cpp shapes.cpp workload.cpp)
target_include_directories(bench_common PUBLIC .)
target_include_directories(bench_common SYSTEM PRIVATE "${CSV_INCLUDE_DIR}")
target_link_libraries(bench_common
  PUBLIC rnnkit::compiled rnnkit::openmp rnnkit_warnings PRIVATE "${CSV_LIBRARY}")
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")

# A shared library with hidden symbols, so that the linker cannot swap its -march=native copies of
# Eigen's functions for the plain ones in the rest of the program, or the reverse.
add_library(bench_baseline SHARED baseline/eigen_workload.cpp baseline/fixed_lstm.cpp
  baseline/negate.cpp)
set_target_properties(bench_baseline PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD OFF)
target_include_directories(bench_baseline PUBLIC .)
target_link_libraries(bench_baseline PRIVATE rnnkit::openmp rnnkit_warnings)
target_compile_definitions(bench_baseline PRIVATE NDEBUG)
target_compile_options(bench_baseline PRIVATE -O3 -march=native -ffp-contract=fast)
# With AVX-512, GCC 12 warns about the undefined registers in its own intrinsics headers.
target_compile_options(bench_baseline PRIVATE
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")

add_executable(rnnkit_bench
  alternate.cpp custom_cells.cpp main.cpp ratios.cpp scans.cpp streams.cpp sweeps.cpp)
target_compile_definitions(rnnkit_bench PRIVATE
  RNNKIT_DEFAULT_SHAPES="${CMAKE_CURRENT_SOURCE_DIR}/shapes.csv")
target_link_libraries(rnnkit_bench PRIVATE
  bench_common bench_baseline benchmark::benchmark CLI11::CLI11)

add_executable(rnnkit_partitions partitions.cpp)
target_compile_definitions(rnnkit_partitions PRIVATE
  RNNKIT_DEFAULT_SHAPES="${CMAKE_CURRENT_SOURCE_DIR}/shapes.csv")
target_link_libraries(rnnkit_partitions PRIVATE bench_common CLI11::CLI11 Threads::Threads)

# Never built here: this puts the program of targets.sh in the compile database, for linters.
add_executable(one_model EXCLUDE_FROM_ALL one_model.cpp)
target_link_libraries(one_model PRIVATE rnnkit::rnnkit rnnkit_warnings)

# The contenders of compare/compare_speed.py that are written in C++.
add_library(bench_worker STATIC compare/onednn_params.cpp compare/worker.cpp)
target_link_libraries(bench_worker PUBLIC bench_common)
add_executable(rnnkit_worker compare/rnnkit_worker.cpp)
target_link_libraries(rnnkit_worker PRIVATE bench_worker)

find_package(dnnl 3 QUIET CONFIG)
if(dnnl_FOUND)
  add_executable(onednn_worker compare/onednn_worker.cpp)
  target_link_libraries(onednn_worker PRIVATE bench_worker DNNL::dnnl)
  # It runs on the OpenMP and C++ libraries that oneDNN was installed with, which may have symbols
  # that the compiler's lack.
  target_link_options(onednn_worker PRIVATE LINKER:--allow-shlib-undefined)
  set_target_properties(onednn_worker PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$<TARGET_FILE_DIR:DNNL::dnnl>")
  add_custom_target(compare_workers DEPENDS rnnkit_worker onednn_worker)
endif()

if(RNNKIT_BUILD_TESTS)
  add_executable(shapes_test shapes_test.cpp)
  target_link_libraries(shapes_test PRIVATE bench_common GTest::gmock GTest::gtest_main)
  target_compile_options(shapes_test PRIVATE -O0)  # Quicker to compile.
  add_test(NAME bench.reads_shapes COMMAND shapes_test)
  rnnkit_add_program_test(bench.reports_partitions
    COMMAND rnnkit_partitions --only gru-1024 --threads 8,64
    PRINTS "1 x 1 x 1 x 8 . 100% . 206 . 100 .*1 x 1 x 1 x 64 . 100% . 206 . 100 .")
  rnnkit_add_program_test(bench.ratios_agree
    COMMAND rnnkit_bench "--benchmark_filter=^stream/(one-step/H:8|fixed-eigen/H:20)"
    PRINTS "one-step.*ratio=.*fixed-eigen.*ratio=")
  rnnkit_add_program_test(bench.times_scans
    COMMAND rnnkit_bench "--benchmark_filter=^scan/small-(mamba/training|delta/one-step/)"
    PRINTS "training.*ratio=.*us/token=.*one-step.*ratio=")
  rnnkit_add_program_test(bench.agrees_with_baseline
    COMMAND rnnkit_bench --shapes "${CMAKE_CURRENT_SOURCE_DIR}/test_shapes.csv"
    PRINTS "eigen/relu-train/threads:2.*peak_percent")
  rnnkit_add_program_test(bench.precisions_agree
    COMMAND rnnkit_bench --shapes "${CMAKE_CURRENT_SOURCE_DIR}/test_shapes.csv" --threads 1
            "--benchmark_filter=^precision/.*/gru-infer"
    PRINTS "/float16/.*error=[1-9].*/bfloat16/.*error=[1-9].*/int8/.*error=[1-9]")
  rnnkit_add_program_test(bench.checkpoints_agree
    COMMAND rnnkit_bench --threads 1 --benchmark_filter=^checkpoint/char-lstm
    PRINTS "interval:8.*bytes=.*bytes_without=.*error=0 ")
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/bad_shapes.csv"
    "name,pass,cell,L,D,T,N,I,H\nbad,infer,lstm,1,1,4,two,8,8\n")
  rnnkit_add_program_test(bench.names_a_bad_field FAILS
    COMMAND rnnkit_bench --shapes bad_shapes.csv
    PRINTS "bad_shapes.csv:2: N is 'two'")
endif()
