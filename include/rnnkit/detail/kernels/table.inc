// All the kernels, and their table. Each target includes this once, after its vector vocabulary.
//
// Kernels spell out every fused multiply-add and never feed a plain product to a sum. Otherwise a
// compiler may fuse them in one copy of a loop and not in another, and the bits would differ.

// clang-format off
#include "rnnkit/detail/kernels/moves.inc"
#include "rnnkit/detail/kernels/product/tile.inc"
#include "rnnkit/detail/kernels/product/multiply.inc"
#include "rnnkit/detail/kernels/product/int8.inc"
#include "rnnkit/detail/kernels/pointwise/activations.inc"
#include "rnnkit/detail/kernels/pointwise/onnx_activations.inc"
#include "rnnkit/detail/kernels/pointwise/options.inc"
#include "rnnkit/detail/kernels/pointwise/sweeps.inc"
#include "rnnkit/detail/kernels/cells/vanilla.inc"
#include "rnnkit/detail/kernels/cells/lstm.inc"
#include "rnnkit/detail/kernels/cells/gru.inc"
// clang-format on

/// In the order of Precision, for float.
template <class T>
inline constexpr Multiply<T> kMultiplies[] = {multiply<Floating<T>>, multiply<Floating<T, Float16>>,
                                              multiply<Floating<T, BFloat16>>,
                                              quantise_and_multiply<T>};

template <class T>
inline constexpr KernelTable<T> kTable = {
    multiply<Floating<T>>,
    copy<T>,
    add<T>,
    transpose<T>,
    pack<T>,
    sum_rows<T>,
    {
        // In the order of StageKernel.
        kFunctions<T, Vanilla<T>, Plain<T, Relu<T>>>,
        kFunctions<T, Vanilla<T>, Plain<T, Tanh<T>>>,
        kFunctions<T, Vanilla<T>, General<T>>,
        kFunctions<T, Lstm<T>, Plain<T>>,
        kFunctions<T, Lstm<T>, General<T>>,
        kFunctions<T, Projection<T>, Plain<T>>,
        kFunctions<T, Gru<T>, Plain<T>>,
        kFunctions<T, Gru<T>, General<T>>,
        kFunctions<T, ResetBeforeGates<T>, General<T>>,
        kFunctions<T, ResetBeforeCandidate<T>, General<T>>,
    },
};
