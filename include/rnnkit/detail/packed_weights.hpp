// The weights of the forward pass in kernel order: where they lie, and how they get there.
#pragma once

#include "rnnkit/detail/carver.hpp"
#include "rnnkit/detail/kernel_table.hpp"
#include "rnnkit/detail/tensor_blocks.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
LayerParams<const T> tensors_of(const Model& model, const Params<T>& params, Index layer,
                                Index direction) {
  return flat_tensors(model, params.flat(), layer, direction);
}

/// A weight matrix and its bias, with the gates' columns in blocks, as panels.hpp shows.
template <class T>
struct PackedGates {
  Index gates;
  Index units;
  Index depth;
  T* data;  ///< The bias, then the panels.

  Index columns() const { return gate_columns<T>(gates, units); }
  Index size() const { return columns() * (1 + depth); }
  T* bias(Index unit) const { return data + unit * gates; }
  T* panels(Index unit) const { return data + columns() + unit * gates * depth; }

  /// result = bias + left * weights, for some units. `result` starts at the first of them.
  Product<T> product(Index rows, Matrix<const T> left, Range some, Matrix<T> result) const {
    const Extent extent = {rows, gate_columns<T>(gates, some.size())};
    return {extent, depth, left, panels(some.begin), {bias(some.begin), 0}, result};
  }

  /// Fills some whole blocks from [gates * units, depth] weights and their bias.
  void pack(const KernelTable<T>& kernels, const T* weights, const T* biases, Range some) const {
    constexpr Index kWidth = kPanelWidth<T>;
    for_each_piece(some, kWidth, [&](Range block) {
      if (block.size() < kWidth) {
        const Index padded = gate_columns<T>(gates, block.size());
        kernels.copy({}, {bias(block.begin), 0}, {1, padded});
        kernels.copy({}, {panels(block.begin), 0}, {1, padded * depth});
      }
      for (Index gate = 0; gate < gates; ++gate) {
        const Index row = gate * units + block.begin;
        const Index column = gate * block_width<T>(block.begin, units);
        T* const lanes = panels(block.begin) + column / kWidth * kWidth * depth + column % kWidth;
        kernels.transpose({weights + row * depth, depth}, {lanes, kWidth}, {block.size(), depth});
        kernels.copy({biases + row, 0}, {bias(block.begin) + column, 0}, {1, block.size()});
      }
    });
  }
};

/// All the forward weights of one lane.
template <class T>
struct PackedLane {
  /// With a null start it only has a size.
  PackedLane(const Model& model, Index input_size, T* start)
      : input{model.cell.gates, model.hidden_size, input_size, start},
        recurrent{model.stage.gates, model.stage.units, model.stage.depth,
                  start ? start + input.size() : nullptr} {}

  Index size() const { return input.size() + recurrent.size(); }

  void pack(const KernelTable<T>& kernels, const LayerParams<const T>& from, Share share) const {
    const Range units = share.of(input.units, kPanelWidth<T>);
    input.pack(kernels, from.w_ih, from.b_ih, units);
    recurrent.pack(kernels, from.w_hh, from.b_hh, units);
  }

  PackedGates<T> input;
  PackedGates<T> recurrent;
};

/// The contents of a prepacked buffer: every lane, in order.
template <class T>
class PrepackedLayout {
 public:
  PrepackedLayout(const Model& model, Carver& carver)
      : model_(model),
        first_size_(PackedLane<T>(model, model.input_size(0), nullptr).size()),
        upper_size_(PackedLane<T>(model, model.input_size(1), nullptr).size()),
        first_(carver.array<T>(model.directions * first_size_)),
        upper_(carver.array<T>((model.lanes() - model.directions) * upper_size_)) {}

  T* lane(Index layer, Index direction) const {
    if (layer == 0) return first_ + direction * first_size_;
    return upper_ + model_.lane(layer - 1, direction) * upper_size_;
  }

 private:
  const Model& model_;
  Index first_size_;
  Index upper_size_;
  T* first_;
  T* upper_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
