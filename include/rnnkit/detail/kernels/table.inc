// All the kernels, and their table. Each target includes this once, after its vector vocabulary.
//
// Kernels spell out every fused multiply-add and never feed a plain product to a sum. Otherwise a
// compiler may fuse them in one copy of a loop and not in another, and the bits would differ.

// clang-format off
#include "rnnkit/detail/kernels/moves.inc"
#include "rnnkit/detail/kernels/product/tile.inc"
#include "rnnkit/detail/kernels/product/multiply.inc"
#include "rnnkit/detail/kernels/product/quantise.inc"
#include "rnnkit/detail/kernels/product/int8.inc"
#include "rnnkit/detail/kernels/pointwise/activations.inc"
#include "rnnkit/detail/kernels/pointwise/onnx_activations.inc"
#include "rnnkit/detail/kernels/pointwise/options.inc"
#include "rnnkit/detail/kernels/pointwise/units.inc"
#include "rnnkit/detail/kernels/pointwise/loops.inc"
#include "rnnkit/detail/kernels/cells/vanilla.inc"
#include "rnnkit/detail/kernels/cells/lstm.inc"
#include "rnnkit/detail/kernels/cells/gru.inc"
// clang-format on

template <class T, int... CellRows>
constexpr KernelTable<T> make_table(std::integer_sequence<int, CellRows...> /*rows*/) {
  return {
      multiply<Floating<T>>,
      copy<T>,
      add<T>,
      transpose<T>,
      copy_to_panels<T>,
      sum_rows<T>,
      {EquationsOf<T, cell_in_row(CellRows)>::template functions<T, cell_in_row(CellRows)>()...}};
}

template <class T>
inline constexpr KernelTable<T> kTable =
    make_table<T>(std::make_integer_sequence<int, kCellCount>{});

/// In the order of Precision. They stand apart from the table so that only a program with prepacked
/// weights compiles the narrow tiles.
template <class T>
inline constexpr Multiply<T> kMultiplies[] = {multiply<Floating<T>>, multiply<Floating<T, Float16>>,
                                              multiply<Floating<T, BFloat16>>,
                                              quantise_and_multiply<T>};
